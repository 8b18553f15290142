#include "train/growing/column_split.h"

#include <algorithm>
#include <utility>

#include "base/checksum.h"
#include "compute/array_kernel.h"

namespace hornbeam {
namespace {

// Starts a rank's message.
struct OffersHeading {
  size_t bytes;          // of the offers that follow
  uint64_t fingerprint;  // of what all ranks must agree on
};

// A rank's best split of a node. Its left sums follow, and then the words of its right codes.
struct SplitOffer {
  Split split;
  int32_t node;
  int32_t code_words;
  float threshold;
};

template <class T>
void append_values(std::vector<std::byte>& message, const T* values, size_t count = 1) {
  std::ranges::copy(std::as_bytes(std::span(values, count)), std::back_inserter(message));
}

std::span<const std::byte> take_bytes(std::span<const std::byte>& message, size_t bytes) {
  if (bytes > message.size()) throw Error("a worker's splits cannot be read");
  return std::exchange(message, message.subspan(bytes)).first(bytes);
}

template <class T>
T take_value(std::span<const std::byte>& message) {
  return values_in<T>(take_bytes(message, sizeof(T))).front();
}

uint64_t fingerprint_of(const TreeView& tree, int32_t node_count) {
  std::vector<std::byte> bytes;
  append_values(bytes, &node_count);
  append_values(bytes, tree.nodes.sums(0), tree.planes());
  append_values(bytes, tree.scales, tree.planes());
  return checksum(bytes);
}

}  // namespace

BinnedMatrix among_all_columns(Communicator& group, BinnedMatrix matrix, int32_t first_column,
                               int32_t all_columns) {
  const auto binning = std::make_shared<Binning>(*matrix.binning);
  std::vector<BinnedColumn> own = std::move(binning->columns);
  std::vector<BinnedColumn> outlines;
  for (BinnedColumn& column : own) {
    column.number += first_column;
    outlines.push_back(
        {.storage = Storage::kNone, .categorical = column.categorical, .number = column.number});
  }
  binning->columns = group.gather<BinnedColumn>(outlines);
  const auto mine =
      std::ranges::lower_bound(binning->columns, first_column, {}, &BinnedColumn::number);
  std::ranges::copy(own, mine);
  const auto first_place = static_cast<int32_t>(mine - binning->columns.begin());
  for (int32_t& place : binning->dense_columns) place += first_place;
  for (int32_t& place : binning->sparse_columns) place += first_place;
  binning->schema = {.columns = static_cast<int32_t>(binning->columns.size())};
  binning->data_columns = all_columns;
  matrix.binning = binning;
  return matrix;
}

ColumnSplit::ColumnSplit(const Context& context, const BinnedMatrix& matrix, TreeState& state,
                         TreeBuilder& builder)
    : context_(context),
      binning_(matrix.binning),
      state_(state),
      builder_(builder),
      row_nodes_(context.memory(), matrix.rows),
      marks_(context.memory(), ceil_div<int64_t>(matrix.rows, 64)) {}

const int32_t* ColumnSplit::start_tree() {
  context_.memory().fill_zero(row_nodes_.data(), row_nodes_.bytes());
  return row_nodes_.data();
}

std::vector<std::byte> ColumnSplit::offers_for(int32_t first, int32_t end) const {
  const TreeView& tree = state_.on_host();
  std::vector<std::byte> offers;
  for (int32_t node = first; node < end; ++node) {
    const Split& split = tree.nodes[node].split;
    if (!split.exists()) continue;
    const BinnedColumn& column = tree.binning.columns[split.column];
    const SplitOffer offer{split, node, column.categorical ? state_.code_words_of(node) : 0,
                           column.categorical ? 0 : state_.threshold_of(node)};
    append_values(offers, &offer);
    append_values(offers, tree.nodes.left_sums(node), tree.planes());
    append_values(offers, tree.nodes.right_codes(node), offer.code_words);
  }
  return offers;
}

// The rest of a node's record says where its histogram lies, which is each rank's own affair.
void ColumnSplit::take_better(std::span<const std::byte> offers, int32_t first, int32_t end) const {
  const NodeTable& nodes = state_.on_host().nodes;
  while (!offers.empty()) {
    const auto offer = take_value<SplitOffer>(offers);
    const auto left_sums = take_bytes(offers, nodes.planes * sizeof(GradientSum));
    const auto right_codes = take_bytes(offers, offer.code_words * sizeof(uint32_t));
    if (offer.node < first || offer.node >= end || offer.code_words > nodes.category_words) {
      throw Error("a worker's splits cannot be read");
    }
    GrowthNode& node = nodes[offer.node];
    if (!offer.split.beats(node.split)) continue;
    node.split = offer.split;
    node.threshold = offer.threshold;
    std::ranges::copy(left_sums, reinterpret_cast<std::byte*>(nodes.left_sums(offer.node)));
    std::fill_n(nodes.right_codes(offer.node), nodes.category_words, 0);
    std::ranges::copy(right_codes, reinterpret_cast<std::byte*>(nodes.right_codes(offer.node)));
  }
}

void ColumnSplit::share_splits(int32_t first, int32_t end) {
  node_count_ = end;
  const std::vector<std::byte> offers = offers_for(first, end);
  const OffersHeading mine{offers.size(), fingerprint_of(state_.on_host(), end)};
  std::vector<std::byte> message;
  append_values(message, &mine);
  append_values(message, offers.data(), offers.size());
  Communicator& group = context_.column_group;
  const std::vector<std::byte> all = group.gather_bytes(message);
  std::span<const std::byte> rest = all;
  for (int rank = 0; rank < group.size(); ++rank) {
    const auto heading = take_value<OffersHeading>(rest);
    if (heading.fingerprint != mine.fingerprint) {
      throw InputError("workers ", lesser(rank, group.rank()), " and ", greater(rank, group.rank()),
                       " are growing different trees: with data split by column, all need the "
                       "same parameters, model and gradients");
    }
    take_better(take_bytes(rest, heading.bytes), first, end);
  }
  state_.store_nodes(first, end);
}

RowMove ColumnSplit::division_of(int32_t node, int32_t left) const {
  const Split& split = state_.on_host().nodes[node].split;
  const BinnedColumn& column = binning_->columns[split.column];
  return {left, true, column.bins > 0,
          Router(split, column, state_.on_device().nodes.right_codes(node))};
}

void ColumnSplit::divide(std::span<const Expansion> wave) {
  if (wave.front().parent < 0) return;
  std::vector<RowMove> moves(node_count_);
  for (int32_t node = 0; node < node_count_; ++node) moves[node].to = node;
  for (const Expansion& expansion : wave) {
    moves[expansion.parent] = division_of(expansion.parent, expansion.left);
  }
  move_rows(moves);
}

void ColumnSplit::finish_tree(std::span<const FinishedNode> nodes) {
  std::vector<RowMove> moves(node_count_, {.to = -1});
  for (int32_t number = 0; number < std::ssize(nodes); ++number) {
    const FinishedNode& node = nodes[number];
    if (node.growth < 0) continue;
    const bool is_undivided = node.left >= 0 && nodes[node.left].growth < 0;
    moves[node.growth] = is_undivided ? division_of(node.growth, node.left) : RowMove{number};
  }
  // The others were explored in vain, below a leaf.
  for (int32_t node = 1; node < node_count_; ++node) {
    if (moves[node].to < 0) moves[node] = moves[state_.on_host().nodes[node].parent];
  }
  move_rows(moves);
}

void ColumnSplit::move_rows(std::span<const RowMove> moves) {
  Memory& memory = context_.memory();
  moves_.ensure(memory, std::ssize(moves), Residence::kResident);
  memory.copy(moves_.data(), moves.data(), moves.size_bytes());
  memory.fill_zero(marks_.data(), marks_.bytes());
  auto* const marks = reinterpret_cast<uint8_t*>(marks_.data());
  std::vector<int32_t> own_columns;
  for (int32_t node = 0; node < std::ssize(moves); ++node) {
    if (moves[node].is_mine) own_columns.push_back(state_.on_host().nodes[node].split.column);
  }
  if (!own_columns.empty()) {
    builder_.read_pages(
        binning_->parts_holding(own_columns), [&](const PageView& page, int64_t first_row) {
          const MarkRightRows mark{moves_.data(), row_nodes_.data(), page, first_row, marks};
          context_.arrays().run(mark, mark.count());
        });
  }
  if (std::ranges::any_of(moves, &RowMove::divides)) {
    join_bits_over_group(context_.column_group, marks_, marks_.size());
  }
  context_.arrays().run(MoveRows{moves_.data(), marks, row_nodes_.data()}, row_nodes_.size());
}

void ColumnSplit::add_leaf_values(const FinishedTree& finished, float* margins) const {
  const auto values = Buffer<float>::from_host(context_.memory(), finished.leaf_values);
  const int64_t rows = row_nodes_.size();
  for (int64_t output = 0; output < finished.outputs(); ++output) {
    context_.arrays().run(AddLeafValues<int32_t>{row_nodes_.data(), values.data() + output,
                                                 finished.outputs(), margins + output * rows},
                          rows);
  }
}

}  // namespace hornbeam
