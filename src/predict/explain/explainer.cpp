#include "predict/explain/explainer.h"

#include <bit>
#include <utility>

#include "base/caller.h"
#include "compute/array_kernel.h"
#include "model/tree_columns.h"
#include "predict/explain/quadrature.h"

namespace hornbeam {
namespace {

// A whole tile takes about as long as this many single rows.
constexpr int64_t kFewestForTiles = 2;

template <class T>
struct TiledBuffer {
  Buffer<T> buffer;
  int64_t width = 0;
  int64_t lanes = 1;

  TiledBuffer() = default;

  // Kernels also work on the lanes past the last row, which must hold something.
  TiledBuffer(Memory& memory, int64_t rows, int64_t width, int64_t lanes)
      : buffer(Buffer<T>::zeros(memory, ceil_div(rows, lanes) * lanes * width)),
        width(width),
        lanes(lanes) {}

  Tiled<T> view() const { return {buffer.data(), width, lanes}; }
  Tiled<const T> read_only() const { return {buffer.data(), width, lanes}; }
};

// Refuses at once what could only end with the system killing the process.
Buffer<float> allocate_result(Memory& memory, int64_t rows, int32_t outputs, int64_t width) {
  constexpr double kMegabyte = 1e6;
  const double bytes = static_cast<double>(rows) * outputs * static_cast<double>(width) * 4;
  if (bytes > 1000 * kMegabyte && bytes > static_cast<double>(memory.available_bytes())) {
    throw InputError("explaining ", rows, " rows with ", outputs, " x ", width,
                     " values each takes ", bytes / kMegabyte / 1000,
                     " GB, which is more memory than is available");
  }
  return uncounted([&] { return Buffer<float>(memory, rows * outputs * width); });
}

}  // namespace

// One call's arrays, which serve one run of rows and one output after another.
class Explainer::Job {
 public:
  Job(const Explainer& explainer, ExplainKernels& kernels, const ExplainRequest& request)
      : explainer_(explainer), forest_(explainer.forest_), kernels_(kernels), request_(request) {
    pass_.attribution = request.background    ? Attribution::kByBackground
                        : request.approximate ? Attribution::kAlongPath
                                              : Attribution::kByCover;
    pass_.layout = {forest_.used_columns().size() + forest_.joint_players().size(),
                    request.interactions && !request.approximate};
    width_ = int64_t{explainer.schema().columns} + 1;
    if (request.interactions) width_ *= width_;
  }

  Buffer<float> run(Memory& destination) {
    const int64_t rows = request_.rows.count();
    const Buffer<float> result = allocate_result(destination, rows, explainer_.outputs(), width_);
    if (request_.background) {
      read_background(*request_.background);
    } else {
      forest_.require_covers();
    }
    if (rows == 0) return result;

    Memory& memory = kernels_.memory();
    const bool staged = &destination != &memory;
    const int64_t row_stride = explainer_.outputs() * width_;
    const RowReader reader(kernels_, request_.rows, explainer_.derived_);
    const int64_t length = reader.run_length(4 * packed_width() + 8 * pass_.layout.count() +
                                             (staged ? 4 * row_stride : 0));
    const bool tiles_fit = length == rows || length >= kExplainedLanes;
    const bool wastes_much =
        length < kExplainedLanes && 8 * kExplainedLanes * pass_.layout.count() > kMostIdleBytes;
    const int64_t lanes =
        rows >= kFewestForTiles && tiles_fit && !wastes_much ? kExplainedLanes : 1;
    const TiledBuffer<float> values(memory, length, packed_width(), lanes);
    sums_ = {memory, length, pass_.layout.count(), lanes};
    pass_.values = values.read_only();
    pass_.sums = sums_.view();
    const Buffer<float> stage(memory, staged ? length * row_stride : 0);

    reader.for_each_run(values.view(), length, [&](int64_t first_row, int64_t count) {
      float* const target = result.data() + first_row * row_stride;
      float* const out = staged ? stage.data() : target;
      const size_t bytes = count * row_stride * sizeof(float);
      memory.fill_zero(out, bytes);
      for (int32_t output = 0; output < explainer_.outputs(); ++output) {
        const float* base = request_.base_margins.data();
        explain_output(output, count, base == nullptr ? nullptr : base + output * rows + first_row,
                       out + output * width_);
      }
      if (staged) copy_between(destination, target, memory, out, bytes);
    });
    memory.synchronize();
    return result;
  }

 private:
  static constexpr int64_t kMostIdleBytes = 16 << 20;

  int64_t packed_width() const { return explainer_.derived_.in_use().width(); }

  void read_background(const MatchedRows& rows) {
    const int64_t count = rows.count();
    if (count == 0) throw InputError("the background has no rows");
    background_ = {kernels_.memory(), count, packed_width(), kExplainedLanes};
    RowReader(kernels_, rows, explainer_.derived_)
        .for_each_run(background_.view(), count, [](int64_t, int64_t) {});
    // Terms are made smaller if the sum over all background rows would not fit otherwise.
    const int count_bits = std::bit_width(static_cast<uint64_t>(count));
    const double scale = power_of_two(lesser(0, forest_.spare_bits() - count_bits));
    weights_ = Buffer<double>::from_host(kernels_.memory(),
                                         coalition_weights(forest_.most_players(), scale));
    divisor_ = scale * static_cast<double>(count);
    background_rows_ = count;
    pass_.background = background_.read_only();
    pass_.weights = {weights_.data()};
  }

  // A long background goes in blocks, so that an interrupt is noticed between them.
  void add(std::span<const Walk> walks) {
    constexpr int64_t kBlockRows = 128 * int64_t{kExplainedLanes};
    if (!request_.background) return kernels_.add(pass_, walks);
    for (int64_t first = 0; first < background_rows_; first += kBlockRows) {
      if (first > 0) kernels_.memory().synchronize();
      poll_interrupt();
      pass_.background.data = background_.view().of(first);
      pass_.background_rows = lesser(kBlockRows, background_rows_ - first);
      kernels_.add(pass_, walks);
    }
  }

  void explain_output(int32_t output, int64_t rows, const float* base_margins, float* out) {
    const ExplainedForest::Part part =
        forest_.part(output, request_.trees.first, request_.trees.end);
    double bias = part.constant + (base_margins == nullptr ? explainer_.intercept_[output] : 0);
    if (!request_.background) {
      for (const Walk& walk : part.walks) bias += walk.mean * part.unit;
    }
    if (std::exchange(sums_are_used_, true)) {
      kernels_.memory().fill_zero(sums_.buffer.data(), sums_.buffer.bytes());
    }
    pass_.trees = part.trees;
    pass_.rows = rows;
    if (!part.walks.empty()) add(part.walks);
    const Buffer<int32_t>& used = forest_.used_columns();
    if (const Buffer<JointPlayer>& joint = forest_.joint_players(); !joint.empty()) {
      kernels_.arrays().run(ShareCredit{joint.data(), used.size(), pass_.layout, pass_.sums}, rows);
    }
    kernels_.write({sums_.read_only(), pass_.layout, used.data(), used.size(),
                    explainer_.schema().columns, request_.interactions, part.unit / divisor_, bias,
                    base_margins, out, explainer_.outputs() * width_},
                   rows);
  }

  const Explainer& explainer_;
  const ExplainedForest& forest_;
  ExplainKernels& kernels_;
  const ExplainRequest& request_;
  int64_t width_;  // of the result, for one row and output
  ExplainPass pass_{};
  TiledBuffer<int64_t> sums_;
  bool sums_are_used_ = false;
  TiledBuffer<float> background_;
  int64_t background_rows_ = 0;
  Buffer<double> weights_;
  double divisor_ = 1;
};

Explainer::Explainer(Memory& memory, const Model& model, std::vector<float> intercept)
    : memory_(memory),
      known_(schema_in_use(model)),
      intercept_(std::move(intercept)),
      round_starts_(model.round_starts),
      derived_(memory, model),
      forest_(memory, model, derived_.in_use()) {}

TreeRange Explainer::trees_of(int32_t first_round, int32_t end_round) const {
  const auto [first, end] = checked_rounds(round_starts_, first_round, end_round);
  return {round_starts_[first], round_starts_[end]};
}

Buffer<float> Explainer::explain(ExplainKernels& kernels, const ExplainRequest& request,
                                 Memory& destination) const {
  return Job(*this, kernels, request).run(destination);
}

}  // namespace hornbeam
