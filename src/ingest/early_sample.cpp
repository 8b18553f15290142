#include "ingest/early_sample.h"

#include <algorithm>
#include <utility>

#include "base/budget.h"

namespace hornbeam {
namespace {

template <class T>
void enlarge(Buffer<T>& array, int64_t used, int64_t size) {
  const Buffer<T> larger(host_memory(), size);
  if (used > 0) host_memory().copy(larger.data(), array.data(), used * sizeof(T));
  array = larger;
}

}  // namespace

EarlySample::EarlySample(RowSampling rows, DrawsFor draws_for, int threads)
    : sampling_(rows), draws_for_(std::move(draws_for)), threads_(threads) {}

void EarlySample::add(const Table& table) {
  const Schema& schema = table.schema;
  width_ = schema.columns;
  sparse_ = table.is_sparse();
  for (int32_t column = 0; column < std::ssize(schema.types); ++column) {
    if (!schema.is_categorical(column) || schema.is_blank(column)) continue;
    (schema.dictionary_size(column) > 0 ? met_dictionary_ : met_bare_codes_) = true;
  }
  table.for_each_batch([&](const Batch& batch) {
    met_gpu_ |= !batch.memory->is_host();
    if (!met_gpu_) add_batch(batch);
  });
}

void EarlySample::add_batch(const Batch& batch) {
  if (numbers_.size() > rows_after_dropping_ / 2 * 3 + 1024) drop_unwanted();
  const int64_t first_row = std::exchange(seen_, seen_ + batch.rows);
  const int64_t draws = draws_for_(seen_);
  const int64_t kept = std::ssize(numbers_);
  for (int64_t row = 0; row < batch.rows; ++row) {
    if (sampling_.draw(first_row + row) >= draws) continue;
    numbers_.push_back(first_row + row);
    starts_.push_back(
        starts_.back() +
        (sparse_ ? batch.sparse->row_starts[row + 1] - batch.sparse->row_starts[row] : width_));
  }
  make_room(starts_[kept]);
  const auto copy_rows = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; sparse_ && i < end; ++i) {
      int64_t from = batch.sparse->row_starts[numbers_[i] - first_row];
      for (int64_t to = starts_[i]; to < starts_[i + 1]; ++to, ++from) {
        values_.data()[to] = batch.sparse->entries.at(from);
        columns_.data()[to] = batch.sparse->columns[from];
      }
    }
    for (int32_t column = 0; !sparse_ && column < width_; ++column) {
      const ColumnView view = batch.columns[column];
      for (int64_t i = begin; i < end; ++i) {
        values_.data()[starts_[i] + column] = view.at(numbers_[i] - first_row);
      }
    }
  };
  in_steps(std::ssize(numbers_) - kept, [&](int64_t first, int64_t last) {
    threads_.run_ranges(last - first, 32, [&](int64_t begin, int64_t end, int) {
      copy_rows(kept + first + begin, kept + first + end);
    });
  });
}

// The arrays hold `entries` entries so far.
void EarlySample::make_room(int64_t entries) {
  if (starts_.back() <= values_.size()) return;
  const int64_t size = starts_.back() + entries;
  enlarge(values_, entries, size);
  if (sparse_) enlarge(columns_, entries, size);
}

void EarlySample::drop_unwanted() {
  const int64_t draws = draws_for_(seen_);
  int64_t kept = 0;
  in_steps(std::ssize(numbers_), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (sampling_.draw(numbers_[i]) >= draws) continue;
      const int64_t from = starts_[i];
      const int64_t count = starts_[i + 1] - from;
      const int64_t to = starts_[kept];
      if (to != from) {
        std::copy_n(values_.data() + from, count, values_.data() + to);
        if (sparse_) std::copy_n(columns_.data() + from, count, columns_.data() + to);
      }
      numbers_[kept] = numbers_[i];
      starts_[++kept] = to + count;
    }
  });
  numbers_.resize(kept);
  starts_.resize(kept + 1);
  rows_after_dropping_ = numbers_.size();
}

std::optional<SamplePlan> EarlySample::plan_like(SamplePlan plan) const {
  // Codes that came without a dictionary may be missing in one that came later.
  if (seen_ == 0 || met_gpu_ || (met_dictionary_ && met_bare_codes_)) return std::nullopt;
  const int64_t draws = draws_for_(seen_);
  for (ColumnSampling& column : plan.columns) {
    if (!column.may_want(0)) continue;
    if (column.draws_below != draws || column.extra != ColumnSampling::Extra::kNone) {
      return std::nullopt;
    }
    column.draws_below = int64_t{1} << 32;
  }
  return plan;
}

void EarlySample::read(const float* weights, const Visit& visit) {
  drop_unwanted();
  std::vector<float> own_weights(weights == nullptr ? 0 : numbers_.size());
  in_steps(std::ssize(own_weights), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) own_weights[i] = weights[numbers_[i]];
  });
  const int64_t rows = std::ssize(numbers_);
  const ArrayView values{values_.data(), sizeof(float)};
  const Batch all =
      sparse_ ? Batch{.rows = rows, .sparse = {{starts_.data(), columns_.data(), {values}}}}
              : dense_batch(host_memory(), {values.data, width_ * values.stride}, rows, width_,
                            values.stride, missing_value());
  in_steps(rows, [&](int64_t begin, int64_t end) {
    if (begin == end) return;
    visit(all.slice(begin, end - begin), weights == nullptr ? nullptr : own_weights.data() + begin);
  });
}

}  // namespace hornbeam
