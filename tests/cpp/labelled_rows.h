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
  std::vector<RowRun> runs;
  std::vector<int64_t> boundary_qids;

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

  // A query's number is its qid. A part without rows has no fields at all.
  LabelledRows part(const std::vector<RowRun>& held) const {
    LabelledRows part{.runs = held};
    for (const auto field : kRowArrays) {
      for (auto plane = (this->*field).begin(); plane != (this->*field).end(); plane += rows) {
        for (const auto [first, count] : held) {
          (part.*field).insert((part.*field).end(), plane + first, plane + first + count);
        }
      }
    }
    for (const auto [first, count] : held) {
      for (int64_t query = 0; query + 1 < std::ssize(query_starts); ++query) {
        if (query_starts[query + 1] <= first || query_starts[query] >= first + count) continue;
        if (query_starts[query] <= first) part.boundary_qids.push_back(query);
        if (query_starts[query + 1] >= first + count) part.boundary_qids.push_back(query);
        part.query_starts.push_back(part.rows + greater<int64_t>(query_starts[query] - first, 0));
        if (!query_weights.empty()) part.query_weights.push_back(query_weights[query]);
      }
      part.rows += count;
    }
    if (!part.query_starts.empty()) part.query_starts.push_back(part.rows);
    return part;
  }

  // For five ranks: two have no rows, and the others take turns. Where there are queries, one cut
  // lies between two, and the rank with two rows is likely to hold the start of none.
  std::vector<std::vector<RowRun>> runs_of_ranks() const {
    const int64_t third = query_starts.empty() ? rows / 3 : query_starts[query_starts.size() / 3];
    const int64_t later = (third + rows) / 2;
    return {{},
            {{third / 2, third - third / 2}, {later + 1, 1}, {later + 3, rows - later - 3}},
            {},
            {{0, third / 2}, {third, later - third}},
            {{later, 1}, {later + 2, 1}}};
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
            .query_weights = upload(query_weights),
            .runs = runs,
            .boundary_qids = boundary_qids};
  }

  static constexpr std::array kRowArrays{&LabelledRows::labels, &LabelledRows::scores,
                                         &LabelledRows::weights, &LabelledRows::lower,
                                         &LabelledRows::upper};
};

class OnEveryBackendAndSplit : public OnEveryBackend {
 protected:
  // Runs task(context, part) on the ranks of runs_of_ranks().
  template <class Task>
  auto on_ranks(const LabelledRows& data, const Task& task) const {
    return run_ranks(5, [&](Communicator& group) {
      const auto backend = make_backend();
      return task(Context{*backend, group}, data.part(data.runs_of_ranks()[group.rank()]));
    });
  }

  Context plain_cpu() const { return {*plain_cpu_, single_process()}; }

 private:
  std::unique_ptr<Backend> plain_cpu_ = std::make_unique<cpu::CpuBackend>(1, cpu::Simd::kBaseline);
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
