#pragma once

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "backends.h"
#include "data/row_fields.h"
#include "ranks.h"

// Rows on the host for the tests of objectives and metrics, and ways to spread them over ranks.
namespace hornbeam {

enum class Labels : uint8_t { kReal, kPositive, kBinary, kClasses, kGrades, kTimes, kIntervals };

struct LabelledRows {
  static constexpr int32_t kClasses = 3;

  int64_t rows = 0;
  std::vector<float> labels;  // planes
  std::vector<float> scores;  // planes, with ties
  std::vector<float> weights;
  std::vector<float> lower;
  std::vector<float> upper;
  std::vector<int64_t> query_starts;
  std::vector<float> query_weights;

  static LabelledRows random(Labels kind, int64_t rows, int32_t columns, int32_t outputs) {
    std::mt19937 engine(7);
    const auto uniform = [&] { return static_cast<float>(engine() % 1000 + 1) / 1000; };
    const auto whole = [&](int limit) { return static_cast<float>(engine() % limit); };
    LabelledRows data{rows};
    for (int64_t index = 0; index < rows * outputs; ++index)
      data.scores.push_back(4 * uniform() - 2);
    for (int64_t index = 0; index < rows * columns; ++index) {
      if (kind == Labels::kReal) data.labels.push_back(6 * uniform() - 2);
      if (kind == Labels::kPositive) data.labels.push_back(5 * uniform());
      if (kind == Labels::kBinary) data.labels.push_back(whole(2));
      if (kind == Labels::kClasses) data.labels.push_back(whole(kClasses));
      if (kind == Labels::kGrades) data.labels.push_back(whole(5));
      if (kind == Labels::kTimes) data.labels.push_back(whole(90) - 30);
      if (kind == Labels::kIntervals) {
        const float time = 3 * uniform();
        data.lower.push_back(index % 4 == 1 ? 0 : time);
        data.upper.push_back(index % 4 == 2 ? INFINITY : time + (index % 4 == 3 ? 1.0F : 0.0F));
      }
    }
    return data;
  }

  // Of 1 to `longest` rows each.
  void add_queries(int64_t longest) {
    std::mt19937 engine(8);
    query_starts = {0};
    while (query_starts.back() < rows) {
      query_starts.push_back(lesser<int64_t>(rows, query_starts.back() + 1 + engine() % longest));
    }
  }

  // One per query if there are any. A quarter are 0.
  void add_weights() {
    std::mt19937 engine(9);
    std::vector<float>& values = query_starts.empty() ? weights : query_weights;
    values.resize(query_starts.empty() ? rows : query_starts.size() - 1);
    for (float& weight : values) weight = static_cast<float>(engine() % 4) * 0.7F;
  }

  // Queries must not cross `first` or `end`. A part without rows has no fields at all.
  LabelledRows part(int64_t first, int64_t end) const {
    LabelledRows part{end - first};
    if (first == end) return part;
    for (const auto field : kRowArrays) {
      for (auto plane = (this->*field).begin(); plane != (this->*field).end(); plane += rows) {
        (part.*field).insert((part.*field).end(), plane + first, plane + end);
      }
    }
    for (size_t query = 0; query < query_starts.size(); ++query) {
      const int64_t start = query_starts[query];
      if (start < first || start > end) continue;
      part.query_starts.push_back(start - first);
      if (start < end && !query_weights.empty()) part.query_weights.push_back(query_weights[query]);
    }
    return part;
  }

  LabelledRows without_weightless_rows() const {
    LabelledRows kept{rows - std::ranges::count(weights, 0)};
    for (const auto field : kRowArrays) {
      for (size_t index = 0; index < (this->*field).size(); ++index) {
        if (weights[index % rows] != 0) (kept.*field).push_back((this->*field)[index]);
      }
    }
    return kept;
  }

  void spoil_weightless_rows() {
    for (std::vector<float>* field : {&labels, &scores, &lower}) {
      for (size_t index = 0; index < field->size(); ++index) {
        if (weights[index % rows] == 0) (*field)[index] = NAN;
      }
    }
  }

  RowFields fields(Memory& memory) const {
    const auto upload = [&](const auto& values) {
      return Buffer<float>::from_host(memory, values);
    };
    return {.rows = rows,
            .label_columns = static_cast<int32_t>(std::ssize(labels) / greater<int64_t>(rows, 1)),
            .labels = upload(labels),
            .weights = upload(weights),
            .label_lower_bounds = upload(lower),
            .label_upper_bounds = upload(upper),
            .query_starts = Buffer<int64_t>::from_host(memory, query_starts),
            .query_weights = upload(query_weights)};
  }

  static constexpr std::array kRowArrays{&LabelledRows::labels, &LabelledRows::scores,
                                         &LabelledRows::weights, &LabelledRows::lower,
                                         &LabelledRows::upper};
};

class OnEveryBackendAndSplit : public OnEveryBackend {
 protected:
  // Runs task(context, part) on four ranks, of which the first and the third have no rows.
  template <class Task>
  auto on_ranks(const LabelledRows& data, const Task& task) const {
    const int64_t cut =
        data.query_starts.empty() ? data.rows / 3 : data.query_starts[data.query_starts.size() / 3];
    const std::array<int64_t, 5> cuts{0, 0, cut, cut, data.rows};
    return run_ranks(4, [&](Communicator& group) {
      const auto backend = make_backend();
      return task(Context{*backend, group}, data.part(cuts[group.rank()], cuts[group.rank() + 1]));
    });
  }

  Context plain_cpu() const { return {*plain_cpu_, single_process()}; }

 private:
  std::unique_ptr<Backend> plain_cpu_ = cpu::make_backend(1, cpu::Simd::kBaseline);
};

// The message of the InputError that `action` throws.
template <class Action>
std::string complaint_of(const Action& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace hornbeam
