#include <utility>

#include "backend/cuda/gpu_arrays.cuh"
#include "backend/cuda/kernels.cuh"
#include "compute/value_sample.h"
#include "math/routing.h"

namespace hornbeam::cuda {
namespace {

constexpr int64_t kColumnsPerThread = 16;

// A key has the column above the value's order_key, so one sort orders every column.
struct Keyed {
  Buffer<uint64_t> keys;
  Buffer<uint32_t> weights;
};

__host__ __device__ uint64_t key_of(int32_t column, uint32_t order) {
  return static_cast<uint64_t>(column) << 32 | order;
}

struct Collector {
  BatchView batch;
  RowSampling rows;
  ColumnSampling any_column;
  const ColumnSampling* columns;
  const float* known_values;
  const int32_t* wanted;
  int64_t wanted_count;
  int64_t first_global_row;
  const float* weights;
};

// Counts the values that the plan wants and, given somewhere to put them, collects them too.
__global__ void collect(const __grid_constant__ Collector from, int64_t* count, uint64_t* keys,
                        uint32_t* weights) {
  const int64_t share = ceil_div<int64_t>(from.wanted_count, gridDim.y);
  const int64_t first = blockIdx.y * share;
  for (const int64_t row : each_index(from.batch.rows)) {
    const uint32_t draw = from.rows.draw(from.first_global_row + row);
    if (!from.any_column.may_want(draw)) continue;
    const uint32_t weight = from.rows.weight(from.weights, row);
    if (weight == 0) continue;
    from.batch.for_each_value(row, from.wanted + first, lesser(share, from.wanted_count - first),
                              [&](int32_t column, float raw) {
                                const float value = as_feature(raw);
                                if (!from.columns[column].wants(value, draw, from.known_values))
                                  return;
                                const int64_t place = add_atomically(count, 1);
                                if (keys == nullptr) return;
                                keys[place] = key_of(column, order_key(value));
                                weights[place] = weight;
                              });
  }
}

__device__ SortedSample<uint64_t> column_of(SortedSample<uint64_t> all, int32_t column) {
  const auto start_of = [&](int32_t wanted) {
    int64_t low = 0;
    for (int64_t high = all.count; low < high;) {
      const int64_t middle = (low + high) / 2;
      if (all.keys[middle] < key_of(wanted, 0)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  };
  const int64_t first = start_of(column);
  return {all.keys + first, all.weights != nullptr ? all.weights + first : nullptr,
          start_of(column + 1) - first};
}

__global__ void count_room(SortedSample<uint64_t> all, int32_t columns, int32_t bins,
                           int64_t* room) {
  for (const int64_t column : each_index(columns)) {
    room[column] = lesser<int64_t>(bins, column_of(all, column).count);
  }
}

__global__ void summarise_columns(SortedSample<uint64_t> all, int32_t columns, int32_t bins,
                                  const int64_t* edge_starts, float* edges,
                                  SampleSummary* summaries) {
  for (const int64_t column : each_index(columns)) {
    summaries[column] = choose_edges(column_of(all, column), bins, edges + edge_starts[column]);
  }
}

class GpuSample final : public ValueSample {
 public:
  GpuSample(Gpu& gpu, const SamplePlan& plan)
      : gpu_(gpu),
        rows_(plan.rows),
        any_column_(plan.any_column()),
        columns_(gpu.upload(plan.columns)),
        known_values_(gpu.upload(plan.known_values)),
        wanted_(gpu.upload(plan.wanted_columns())) {}

  int bytes_per_value() const override { return 24; }

  void add(const Batch& batch, int64_t first_global_row, const float* weights) override {
    const ResidentBatch resident(gpu_, batch);
    const Collector collector{
        resident.view(), rows_,          any_column_,      columns_.data(), known_values_.data(),
        wanted_.data(),  wanted_.size(), first_global_row, weights};
    const int64_t layers = lesser<int64_t>(ceil_div(wanted_.size(), kColumnsPerThread), 1024);
    const Grid grid = gpu_.grid_for(batch.rows, batch.sparse ? 1 : layers);
    const auto counts = Buffer<int64_t>::zeros(gpu_, 2);
    gpu_.launch(collect, grid, collector, counts.data(), nullptr, nullptr);
    const int64_t count = counts.to_host()[0];
    if (count == 0) return;
    const Keyed& part = parts_.emplace_back(Keyed{{gpu_, count}, {gpu_, count}});
    gpu_.launch(collect, grid, collector, counts.data() + 1, part.keys.data(), part.weights.data());
  }

  std::vector<SampledValue> take() override {
    const Keyed all = take_joined();
    const std::vector<uint32_t> weights = all.weights.to_host();
    std::vector<SampledValue> values;
    for (const uint64_t key : all.keys.to_host()) {
      values.push_back(
          {static_cast<int32_t>(key >> 32), static_cast<uint32_t>(key), weights[values.size()]});
    }
    return values;
  }

  void add(std::span<const SampledValue> values) override {
    std::vector<uint64_t> keys;
    std::vector<uint32_t> weights;
    for (const SampledValue& value : values) {
      keys.push_back(key_of(value.column, value.key));
      weights.push_back(value.weight);
    }
    parts_.push_back({gpu_.upload(keys), gpu_.upload(weights)});
  }

  std::vector<ColumnSummary> summarise(int32_t bins) override {
    GpuArrays arrays(gpu_);
    const Keyed all = take_joined();
    arrays.sort_pairs(all.keys.data(), all.weights.data(), all.keys.size());
    const SortedSample<uint64_t> sorted{
        all.keys.data(), rows_.weighted ? all.weights.data() : nullptr, all.keys.size()};
    const auto columns = static_cast<int32_t>(columns_.size());
    const auto edge_starts = Buffer<int64_t>::zeros(gpu_, columns + 1);
    gpu_.launch(count_room, gpu_.grid_for(columns), sorted, columns, bins, edge_starts.data() + 1);
    arrays.running_sum(edge_starts.data(), edge_starts.size());
    const std::vector<int64_t> starts = edge_starts.to_host();
    const Buffer<float> edges(gpu_, starts.back());
    const Buffer<SampleSummary> found(gpu_, columns);
    // A column is one thread's long loop, which runs fastest when it shares its warp with no other.
    const int threads = columns <= 32 * gpu_.multiprocessors() ? 1 : kWarp;
    gpu_.launch(summarise_columns, {dim3(ceil_div(columns, threads)), threads}, sorted, columns,
                bins, edge_starts.data(), edges.data(), found.data());
    const std::vector<float> all_edges = edges.to_host();
    std::vector<ColumnSummary> summaries;
    for (const SampleSummary& summary : found.to_host()) {
      const auto first = all_edges.begin() + starts[summaries.size()];
      summaries.push_back({summary, {first, first + summary.bins}});
    }
    return summaries;
  }

 private:
  Keyed take_joined() {
    const std::vector<Keyed> parts = std::exchange(parts_, {});
    if (parts.size() == 1) return parts.front();
    int64_t count = 0;
    for (const Keyed& part : parts) count += part.keys.size();
    Keyed all{{gpu_, count}, {gpu_, count}};
    int64_t place = 0;
    for (const Keyed& part : parts) {
      gpu_.copy(all.keys.data() + place, part.keys.data(), part.keys.bytes());
      gpu_.copy(all.weights.data() + place, part.weights.data(), part.weights.bytes());
      place += part.keys.size();
    }
    return all;
  }

  Gpu& gpu_;
  RowSampling rows_;
  ColumnSampling any_column_;
  Buffer<ColumnSampling> columns_;
  Buffer<float> known_values_;
  Buffer<int32_t> wanted_;
  std::vector<Keyed> parts_;
};

}  // namespace

std::unique_ptr<ValueSample> CudaBackend::make_sample(const SamplePlan& plan) {
  return std::make_unique<GpuSample>(gpu_, plan);
}

}  // namespace hornbeam::cuda
