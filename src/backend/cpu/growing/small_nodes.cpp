#include "backend/cpu/growing/small_nodes.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hornbeam::cpu {
namespace {

// Searching a row in one column costs about as much as a histogram's cell, which is the unit here.
constexpr double kCostToFetchRow = 2;

// Bits that are set from this table stay in registers.
alignas(64) constexpr auto kBitOfCode = [] {
  std::array<std::array<uint64_t, kByteCodes / 64>, kByteCodes> bits{};
  for (size_t code = 1; code < kByteCodes; ++code)
    bits[code][code / 64] = uint64_t{1} << (code % 64);
  return bits;
}();

struct Candidate {
  size_t lane;
  double bound;
};

CellVector& vector_of(GradientSum& sum) { return *reinterpret_cast<CellVector*>(&sum); }

}  // namespace

SmallNodePlan::SmallNodePlan(const Binning& binning, const LaneLayout& layout,
                             std::span<const int32_t> tree_columns, double node_share) {
  std::vector<int32_t> single;
  std::vector<int32_t> others;
  double cells = 0;
  for (const int32_t index : tree_columns) {
    const BinnedColumn& column = binning.columns[index];
    const bool is_single = column.storage == Storage::kBytes && !column.categorical &&
                           !layout.lanes[layout.lane_of(column)].bundle;
    (is_single ? single : others).push_back(index);
    if (is_single) cells += column.bins;
  }
  if (single.empty()) return;
  by_rows = column_sets(binning, layout, single);
  by_histogram = column_sets(binning, layout, others);
  // Histograms are needed of every column, but rows only of those that a node may use.
  const double used = greater(node_share * static_cast<double>(single.size()), 1.0);
  const double fetches = lesser(used, static_cast<double>(by_rows.size()));
  most_rows = std::llround(cells / (used + kCostToFetchRow * fetches));
}

double node_share(const WaveView& wave, std::span<const int32_t> tree_columns) {
  const auto used =
      std::ranges::count_if(tree_columns, [&](int32_t index) { return wave.samples(0, 0, index); });
  return static_cast<double>(used) / static_cast<double>(greater<size_t>(tree_columns.size(), 1));
}

// Returns a bit for each code that occurs, but for the missing one.
SmallNodeSearch::CodeBits SmallNodeSearch::add_rows(size_t byte) {
  CellVector occupied[2]{};
  for (const Row& row : std::span(rows_)) {
    const size_t code = row.codes[byte];
    vector_of(cells_[code]) += row.term;
    const auto* bit = reinterpret_cast<const CellVector*>(kBitOfCode[code].data());
    occupied[0] |= bit[0];
    occupied[1] |= bit[1];
  }
  cells_[0] = {};
  return std::bit_cast<CodeBits>(occupied);
}

// The left side of every threshold is among these running sums, whose number is returned.
int32_t SmallNodeSearch::sum_occupied_codes(const ColumnSet::Part& lane) {
  CellVector running{};
  GradientSum* next = running_.data() + 1;
  GradientSum* cells = cells_.data();
  for (uint64_t bits : add_rows(lane.byte)) {
    for (; bits != 0; bits &= bits - 1) {
      CellVector& cell = vector_of(cells[std::countr_zero(bits)]);
      vector_of(*next++) = running += cell;
      cell = CellVector{};
    }
    cells += 64;
  }
  return static_cast<int32_t>(next - running_.data());
}

void SmallNodeSearch::sum_all_codes(const ColumnSet::Part& lane) {
  add_rows(lane.byte);
  CellVector running{};
  for (int32_t code = 1, end = lane.codes; code < end; ++code) {
    vector_of(running_[code]) = running += vector_of(cells_[code]);
    vector_of(cells_[code]) = CellVector{};
  }
}

void SmallNodeSearch::search(SplitFinder::Search& search, int32_t side, int32_t node,
                             const ColumnSet& set, const RowPartition& page,
                             const FixedGradients& gradients) {
  const ThresholdSearch& thresholds = search.thresholds(side);
  if (!thresholds.can_split()) return;
  std::array<Candidate, kColumnBlockBytes> all_candidates;  // NOLINT(*-member-init): written first
  size_t count = 0;
  for (size_t lane = 0; lane < set.parts.size(); ++lane) {
    all_candidates[count].lane = lane;
    count += search.may_use(side, set.columns[lane]) ? 1 : 0;
  }
  if (count == 0) return;
  fetch_rows(node, set, page, gradients);
  const bool sums_ascend =
      std::ranges::all_of(rows_, [](const Row& row) { return row.term[1] >= 0; });
  const auto candidates = std::span(all_candidates).first(count);
  for (auto& [lane, bound] : candidates) {
    const int32_t index = set.columns[lane];
    const auto sides = static_cast<size_t>(sum_occupied_codes(set.parts[lane]));
    bound = thresholds.highest_bound(index, set.parts[lane].codes - 1,
                                     std::span(running_).first(sides), sums_ascend);
  }
  // The column with the highest bound is searched first, and its split mostly rules the others out.
  std::iter_swap(candidates.begin(), std::ranges::max_element(candidates, {}, &Candidate::bound));
  for (const auto& [lane, bound] : candidates) {
    if (!thresholds.might_win(bound, search.best(side))) continue;
    sum_all_codes(set.parts[lane]);
    search.search_thresholds(side, set.columns[lane], running_.data());
  }
}

void SmallNodeSearch::fetch_rows(int32_t node, const ColumnSet& set, const RowPartition& page,
                                 const FixedGradients& gradients) {
  const ByteRows block = page.lanes().block(static_cast<int32_t>(set.place));
  rows_.clear();
  for (int64_t stripe = 0, stripes = page.stripes(); stripe < stripes; ++stripe) {
    for (const StripeRow in_stripe : page.rows(stripe, node)) {
      const int64_t row = page.stripe_begin(stripe) + in_stripe;
      const GradientSum term = gradients.scale.to_fixed(gradients.pairs[row]);
      rows_.push_back({CellVector{term.gradient, term.hessian}, block.first + row * block.step});
      __builtin_prefetch(rows_.back().codes);
    }
  }
}

}  // namespace hornbeam::cpu
