#include <algorithm>
#include <utility>

#include "backend/cpu/cpu_backend.h"
#include "backend/cpu/entry_reader.h"
#include "backend/cpu/extra_search.h"
#include "backend/cpu/sampled_columns.h"
#include "backend/cpu/tile_reader.h"
#include "math/routing.h"

namespace hornbeam::cpu {
namespace {

constexpr int kDrawnTogether = TileReader::kRows;
constexpr int64_t kDrawnRowsPerTask = 512;
constexpr int64_t kSampledColumnsPerTask = 64;

// A batch, with what ValueSample::add is told about it.
struct NumberedBatch {
  const Batch& batch;
  int64_t first_global_row;
  const float* weights;
};

// The rows of one task that some column wants.
struct DrawnRows {
  std::vector<int64_t> rows;
  std::vector<uint32_t> draws;  // followed by a tile's worth of padding
  std::vector<uint32_t> weights;
};

class CpuSample final : public ValueSample {
 public:
  CpuSample(const Machine& machine, SamplePlan plan)
      : machine_(machine),
        plan_(std::move(plan)),
        wanted_(plan_.wanted_columns()),
        columns_(plan_),
        workers_(machine.threads.count()) {}

  int bytes_per_value() const override { return plan_.rows.weighted ? 12 : 6; }

  void add(const Batch& batch, int64_t first_global_row, const float* weights) override {
    const NumberedBatch from{batch, first_global_row, weights};
    if (batch.sparse) return add_sparse(from);
    const TileReader reader(machine_.simd, batch);
    add_extras(from, reader, wanted_);
    add_drawn(from, reader, wanted_);
  }

  std::vector<SampledValue> take() override {
    flush_tallies();
    return columns_.take();
  }

  void add(std::span<const SampledValue> values) override {
    for (const SampledValue& value : values) {
      columns_[value.column].keys.push_back(value.key);
      if (plan_.rows.weighted) columns_[value.column].weights.push_back(value.weight);
    }
  }

  std::vector<ColumnSummary> summarise(int32_t bins) override {
    flush_tallies();
    std::vector<ColumnSummary> summaries(plan_.columns.size());
    for_each_of(wanted_, [&](int32_t column) {
      summaries[column] = std::exchange(columns_[column], {}).summarise(machine_.simd, bins);
    });
    return summaries;
  }

  // Takes the columns in waves, each of which fills the arrays that the last one left. The sample
  // of a wide table would otherwise be several times the size of its pages.
  std::vector<ColumnSummary> summarise_only(const Batch& batch, const float* weights,
                                            int32_t bins) override {
    if (batch.sparse) return ValueSample::summarise_only(batch, weights, bins);
    constexpr int64_t kFewestColumns = 16;  // a cache line of a row-major array
    constexpr int64_t kFewestValues = 1 << 19;
    const NumberedBatch from{batch, 0, weights};
    const TileReader reader(machine_.simd, batch);
    const int64_t most = std::max(
        {kFewestColumns, int64_t{4} * machine_.threads.count(), kFewestValues / batch.rows});
    const int64_t room = lesser(batch.rows, plan_.usual_size + plan_.usual_size / 8);
    std::vector<ColumnSummary> summaries(plan_.columns.size());
    for (int64_t first = 0; first < std::ssize(wanted_); first += most) {
      const auto wave =
          std::span(wanted_).subspan(first, lesser(most, std::ssize(wanted_) - first));
      for (int64_t i = 0; i < std::ssize(wave); ++i) {
        ColumnSample& sample = columns_[wave[i]];
        if (first > 0) sample = std::exchange(columns_[wanted_[first - most + i]], {});
        sample.keys.reserve(room);
        sample.weights.reserve(plan_.rows.weighted ? room : 0);
      }
      add_drawn(from, reader, wave);
      add_extras(from, reader, wave);
      flush_tallies();
      for_each_of(wave, [&](int32_t column) {
        summaries[column] = columns_[column].summarise(machine_.simd, bins);
      });
    }
    return summaries;
  }

 private:
  struct alignas(64) Worker {
    DrawnRows drawn;
    std::vector<ColumnSample> found;  // for the columns of a task
    std::unique_ptr<ValueTally> tally;
  };

  template <class Use>
  void for_each_of(std::span<const int32_t> columns, const Use& use) const {
    const int64_t grain = 1 + std::ssize(columns) / 1024;
    machine_.threads.run_ranges(std::ssize(columns), grain, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) use(columns[i]);
    });
  }

  ValueTally& tally_of(int worker) {
    std::unique_ptr<ValueTally>& tally = workers_[worker].tally;
    if (!tally) tally = std::make_unique<ValueTally>(plan_, columns_);
    return *tally;
  }

  void flush_tallies() {
    std::vector<ValueTally*> tallies;
    for (const Worker& worker : workers_) {
      if (worker.tally) tallies.push_back(worker.tally.get());
    }
    if (tallies.empty()) return;
    ValueTally::merge(machine_.threads, tallies);
    machine_.threads.run(std::ssize(workers_), [&](int64_t worker, int) {
      if (const auto tally = std::move(workers_[worker].tally)) tally->flush();
    });
  }

  int64_t most_draws(std::span<const int32_t> columns) const {
    int64_t most = 0;
    for (const int32_t column : columns) most = greater(most, plan_.columns[column].draws_below);
    return most;
  }

  static int64_t rows_to_draw_from(int64_t draws_below) {
    return lesser<int64_t>(kDrawnRowsPerTask * kAllDraws / greater<int64_t>(draws_below, 1),
                           1 << 20);
  }

  void draw_rows(const NumberedBatch& from, int64_t begin, int64_t end, int64_t draws_below,
                 DrawnRows& drawn) const {
    drawn.rows.clear();
    drawn.draws.clear();
    drawn.weights.clear();
    const auto last_draw = static_cast<uint32_t>(draws_below - 1);
    with_simd(machine_.simd, [&, sampling = plan_.rows](auto) {
      alignas(64) uint32_t draws[kDrawnTogether];
      for (int64_t first = begin; first < end; first += kDrawnTogether) {
        const int64_t global_row = from.first_global_row + first;
        for (int64_t i = 0; i < kDrawnTogether; ++i) draws[i] = sampling.draw(global_row + i);
        for_each_tile_row_where(
            static_cast<int>(lesser<int64_t>(kDrawnTogether, end - first)),
            [&](int i) { return draws[i] <= last_draw; },
            [&](int i) {
              const uint32_t weight = sampling.weight(from.weights, first + i);
              if (weight == 0) return;
              drawn.rows.push_back(first + i);
              drawn.draws.push_back(draws[i]);
              drawn.weights.push_back(weight);
            });
      }
    });
    drawn.draws.resize(drawn.draws.size() + kDrawnTogether);
  }

  // The values of the rows that each column draws.
  void add_drawn(const NumberedBatch& from, const TileReader& reader,
                 std::span<const int32_t> columns) {
    const int64_t blocks = ceil_div(std::ssize(columns), kSampledColumnsPerTask);
    const int64_t grain = rows_to_draw_from(most_draws(columns));
    machine_.threads.run(ceil_div(from.batch.rows, grain) * blocks, [&](int64_t task, int worker) {
      const int64_t begin = task / blocks * grain;
      auto block = columns.subspan(task % blocks * kSampledColumnsPerTask);
      block = block.first(lesser(std::ssize(block), kSampledColumnsPerTask));
      Worker& mine = workers_[worker];
      draw_rows(from, begin, lesser(begin + grain, from.batch.rows), most_draws(block), mine.drawn);
      collect(reader, block, mine);
      // Threads start at different columns, so as not to queue for one lock after another.
      for (size_t step = 0; step < block.size(); ++step) {
        const size_t position = (step + worker * block.size() / workers_.size()) % block.size();
        ColumnSample& found = mine.found[position];
        if (!found.keys.empty()) columns_.append(block[position], found);
        found.keys.clear();
        found.weights.clear();
      }
    });
  }

  void collect(TileReader reader, std::span<const int32_t> columns, Worker& worker) const {
    const DrawnRows& drawn = worker.drawn;
    worker.found.resize(kSampledColumnsPerTask);
    reader.select_columns(columns);
    for (int64_t first = 0; first < std::ssize(drawn.rows); first += kDrawnTogether) {
      const auto count =
          static_cast<int>(lesser<int64_t>(kDrawnTogether, std::ssize(drawn.rows) - first));
      reader.select_rows(std::span(drawn.rows).subspan(first));
      for (int64_t position = 0; position < std::ssize(columns); ++position) {
        const auto last_draw =
            static_cast<uint32_t>(plan_.columns[columns[position]].draws_below - 1);
        keep_wanted(reader.values(position), drawn, first, count, last_draw,
                    worker.found[position]);
      }
    }
  }

  void keep_wanted(const float* values, const DrawnRows& drawn, int64_t first, int count,
                   uint32_t last_draw, ColumnSample& found) const {
    alignas(64) uint32_t keys[kDrawnTogether];
    alignas(64) uint32_t weights[kDrawnTogether];
    const uint32_t* draws = drawn.draws.data() + first;
    const uint32_t* row_weights = drawn.weights.data() + first;
    const int kept = with_simd(machine_.simd, [=, keys = +keys, weights = +weights](auto) {
      const auto is_wanted = [=](int i) {
        return static_cast<int>(!is_missing(values[i])) & static_cast<int>(draws[i] <= last_draw);
      };
      int wanted = 0;
      for (int i = 0; i < count; ++i) wanted += is_wanted(i);
      for (int i = 0; i < kDrawnTogether; ++i) keys[i] = order_key(as_feature(values[i]));
      if (wanted == count) return count;
      int next = 0;
      for_each_tile_row_where(count, is_wanted, [&](int i) {
        keys[next] = keys[i];
        weights[next++] = row_weights[i];
      });
      return next;
    });
    found.keys.insert(found.keys.end(), keys, keys + kept);
    const uint32_t* kept_weights = kept == count ? row_weights : weights;
    if (plan_.rows.weighted) {
      found.weights.insert(found.weights.end(), kept_weights, kept_weights + kept);
    }
  }

  // The extras of these columns, from the rows that add_drawn passes over.
  void add_extras(const NumberedBatch& from, const TileReader& of_batch,
                  std::span<const int32_t> columns) {
    std::vector<int32_t> checked;
    std::vector<ExtraSearch> searches;
    for (const int32_t column : columns) {
      if (plan_.columns[column].extra == ColumnSampling::Extra::kNone) continue;
      checked.push_back(column);
      searches.emplace_back(plan_.columns[column], plan_.known_values.data());
    }
    if (checked.empty()) return;
    const int64_t grain = rows_per_task(machine_.threads, from.batch);
    machine_.threads.run_ranges(
        from.batch.rows, grain, [&](int64_t begin, int64_t end, int worker) {
          TileReader reader = of_batch;
          reader.select_columns(checked);
          reader.for_each_tile(begin, end, [&](int64_t first, int count) {
            for (int64_t position = 0; position < std::ssize(checked); ++position) {
              const float* values = reader.values(position);
              searches[position].for_each_suspect(machine_.simd, values, count, [&](int i) {
                add_suspect(from, first + i, checked[position], values[i], worker);
              });
            }
          });
        });
  }

  __attribute__((noinline)) void add_suspect(const NumberedBatch& from, int64_t row, int32_t column,
                                             float value, int worker) {
    const uint32_t draw = plan_.rows.draw(from.first_global_row + row);
    const uint32_t weight = plan_.rows.weight(from.weights, row);
    if (weight == 0 || draw < plan_.columns[column].draws_below) return;
    tally_of(worker).consider(column, as_feature(value), draw, weight);
  }

  void add_sparse(const NumberedBatch& from) {
    const ColumnSampling any = plan_.any_column();
    const int64_t draws_below = any.may_want(UINT32_MAX) ? kAllDraws : any.draws_below;
    if (draws_below == 0) return;
    const int64_t grain = rows_to_draw_from(draws_below);
    machine_.threads.run_ranges(
        from.batch.rows, grain, [&](int64_t begin, int64_t end, int worker) {
          DrawnRows& drawn = workers_[worker].drawn;
          draw_rows(from, begin, end, draws_below, drawn);
          ValueTally& tally = tally_of(worker);
          EntryReader reader(machine_.simd, *from.batch.sparse, end);
          for (size_t i = 0; i < drawn.rows.size(); ++i) {
            reader.for_each_entry(drawn.rows[i],
                                  [&tally, draw = drawn.draws[i], weight = drawn.weights[i]](
                                      int32_t column, float value) {
                                    if (!is_missing(value))
                                      tally.consider(column, as_feature(value), draw, weight);
                                  });
          }
        });
  }

  Machine machine_;
  SamplePlan plan_;
  std::vector<int32_t> wanted_;
  SampledColumns columns_;
  std::vector<Worker> workers_;
};

}  // namespace

std::unique_ptr<ValueSample> CpuBackend::make_sample(const SamplePlan& plan) {
  return std::make_unique<CpuSample>(machine_, plan);
}

}  // namespace hornbeam::cpu
