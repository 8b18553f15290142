#include "train/growing/tree_state.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/budget.h"
#include "comm/exchange.h"

namespace hornbeam {
namespace {

constexpr int64_t kHistogramBytes = int64_t{1} << 30;

// A child that weighs exactly min_child_weight must still pass once its hessians are rounded.
constexpr double kRoundingAllowance = 1 - 1.0 / (1 << kNarrowBits);

// Keeping a histogram pays only for a node with more values than it has cells, and a small table
// has few such nodes. A GPU still gains by working on whole levels.
int64_t worthwhile_bytes(const Context& context, const BinnedMatrix& matrix, int32_t planes) {
  constexpr int64_t kLeastBytes = int64_t{32} << 20;
  constexpr int64_t kCellsPerValue = 4;
  constexpr int64_t kValuesPerEntry = 16;  // sparse entries cost far more to sum again
  int64_t values = matrix.rows * std::ssize(matrix.binning->dense_columns);
  for (const Page& page : matrix.pages) values += kValuesPerEntry * page.cells.size();
  values = context.group.sum_of(values);
  if (const Memory& memory = context.backend.tree_memory(); memory.traits().launches_are_costly) {
    // Very wide data needs more for a level of the default depth.
    const int64_t level = 32 * int64_t{sizeof(GradientSum)} * planes * matrix.binning->cells();
    if (level <= kHistogramBytes) return kHistogramBytes;
    return clamped(memory.available_bytes() / 16, kHistogramBytes, level);
  }
  const int64_t cells = lesser(values, kHistogramBytes) * kCellsPerValue * planes;
  return clamped(cells * int64_t{sizeof(GradientSum)}, kLeastBytes, kHistogramBytes);
}

// A symmetric tree searches all nodes of a level together.
int32_t slots_for_a_level(const Context& context, int32_t depth, int64_t slot_bytes) {
  const int32_t slots = greater(1 << (depth - 1), 2);
  const Memory& memory = context.backend.tree_memory();
  const int64_t bytes = slots * slot_bytes;
  if (const Budget* budget = Budget::current()) budget->require(bytes, memory);
  if (context.group.any(bytes > kHistogramBytes && bytes > memory.available_bytes())) {
    throw InputError("symmetric trees of depth ", depth, " need ", bytes >> 20,
                     " MiB for histograms, which is more than is free: lower max_depth or max_bin");
  }
  return slots;
}

// As many as the tree can use at once, within the budgets of every rank. Two are enough to make
// progress.
int32_t slots_for(const Context& context, const Params& params, const BinnedMatrix& matrix,
                  int32_t planes, int64_t global_rows) {
  const int64_t slot_bytes =
      int64_t{matrix.binning->cells()} * planes * int64_t{sizeof(GradientSum)};
  if (params.is_symmetric()) return slots_for_a_level(context, params.max_depth, slot_bytes);
  int64_t bytes = worthwhile_bytes(context, matrix, planes);
  if (const Budget* budget = Budget::current()) {
    budget->require(2 * slot_bytes, context.backend.tree_memory());
    bytes = lesser(bytes, budget->share(context.backend.tree_memory()) / 4 * 3);
  }
  bytes = context.group.min_of(bytes);
  int64_t slots = std::min({params.max_cached_hist_node, bytes / slot_bytes, global_rows});
  if (params.max_depth > 0) slots = lesser(slots, int64_t{1} << lesser(params.max_depth - 1, 31));
  if (params.max_leaves > 0) slots = lesser(slots, int64_t{2} * params.max_leaves);
  return static_cast<int32_t>(greater<int64_t>(slots, 2));
}

std::vector<int32_t> monotone_directions(const Params& params, const Binning& binning) {
  const std::vector<int32_t>& directions = params.monotone_constraints;
  const int32_t columns = binning.data_columns;
  if (std::ssize(directions) > columns) {
    throw InputError("monotone_constraints has ", directions.size(), " values, but the data has ",
                     columns, " columns");
  }
  if (!params.has_monotone_constraints()) return {};
  std::vector<int32_t> by_place(binning.columns.size());
  std::ranges::transform(binning.columns, by_place.begin(), [&](const BinnedColumn& column) {
    return column.number < std::ssize(directions) ? directions[column.number] : 0;
  });
  return by_place;
}

std::vector<uint32_t> interaction_sets(const Params& params, const Binning& binning,
                                       int32_t words) {
  const int32_t columns = binning.data_columns;
  std::vector<uint32_t> sets(binning.columns.size() * words);
  for (uint32_t set = 0; set < params.interaction_constraints.size(); ++set) {
    for (const int32_t column : params.interaction_constraints[set]) {
      if (column < 0 || column >= columns) {
        throw InputError("interaction_constraints names column ", column, ", but the data has ",
                         columns, " columns");
      }
      const int64_t place = binning.place_of(column);
      if (place < binning.schema.columns) set_bit(&sets[place * words], set);
    }
  }
  return sets;
}

int32_t category_words(const Binning& binning) {
  int32_t codes = 0;
  for (const BinnedColumn& column : binning.columns) {
    if (column.categorical) codes = greater(codes, column.bins + 1);
  }
  return ceil_div(codes, 32);
}

// The parameters for sorted categories would have no effect under the default, which sorts none.
int32_t fewest_sorted_categories(const Params& params) {
  const bool asks_for_sorting = params.cat_smooth + params.cat_l2 + params.min_cat_weight > 0;
  if (asks_for_sorting && params.max_cat_to_onehot == Params().max_cat_to_onehot) return 4;
  return static_cast<int32_t>(lesser<int64_t>(params.max_cat_to_onehot, INT32_MAX));
}

}  // namespace

template <class T>
const T* TreeState::upload(const std::vector<T>& values) {
  const auto buffer = Buffer<T>::from_host(context_.backend.tree_memory(), values);
  constants_.push_back(buffer.owner());
  return buffer.data();
}

TreeState::TreeState(const Context& context, const BinnedMatrix& matrix, const Params& params,
                     int32_t outputs, int32_t planes, int64_t global_rows)
    : context_(context),
      binning_(matrix.binning),
      slots_(slots_for(context, params, matrix, planes, global_rows)),
      monotone_(monotone_directions(params, *binning_)),
      device_scales_(context.backend.tree_memory(), planes),
      histograms_(context.backend.tree_memory(), int64_t{slots_} * planes * binning_->cells(),
                  Residence::kResident),
      reducer_(context.group) {
  host_.binning = binning_->view();
  host_.rules = {{params.reg_lambda, params.reg_alpha, params.max_delta_step, !monotone_.empty()},
                 params.min_child_weight * kRoundingAllowance,
                 params.min_split_loss,
                 static_cast<double>(params.min_samples_leaf),
                 outputs,
                 fewest_sorted_categories(params),
                 params.max_cat_threshold,
                 params.cat_smooth,
                 params.cat_l2,
                 params.min_cat_weight,
                 params.random_thresholds,
                 RandomKey(params.seed, Draw::kThresholds),
                 params.is_symmetric()};
  for (const BinnedColumn& column : binning_->columns) {
    if (!params.is_symmetric() || !host_.rules.ranks_categories(column)) continue;
    throw InputError(
        "symmetric trees split one category from the rest, and cannot sort them: leave ",
        "out max_cat_to_onehot, cat_smooth, cat_l2 and min_cat_weight");
  }
  host_.nodes = {nullptr, planes, category_words(*binning_)};
  host_.cells = binning_->cells();
  host_.monotone = monotone_.empty() ? nullptr : monotone_.data();

  device_ = host_;
  device_.binning.columns = upload(binning_->columns);
  device_.binning.edges = nullptr;
  device_.scales = device_scales_.data();
  device_.histograms = histograms_.data();
  device_.monotone = upload(monotone_);
  device_.interaction_words =
      ceil_div(static_cast<int32_t>(params.interaction_constraints.size()), 32);
  device_.interaction_sets = upload(interaction_sets(params, *binning_, device_.interaction_words));
}

void TreeState::set_scales(std::vector<FixedScale> scales) {
  scales_ = std::move(scales);
  host_.scales = scales_.data();
  context_.backend.tree_memory().copy(device_scales_.data(), scales_.data(),
                                      device_scales_.bytes());
}

void TreeState::reserve_nodes(int32_t count) {
  device_nodes_.grow(context_.backend.tree_memory(), count * host_.nodes.stride());
  host_nodes_.grow(host_memory(), count * host_.nodes.stride());
  device_.nodes.data = device_nodes_.data();
  host_.nodes.data = host_nodes_.data();
}

void TreeState::fetch_nodes(int32_t first, int32_t end) {
  context_.backend.tree_memory().copy(&host_.nodes[first], &device_.nodes[first],
                                      (end - first) * host_.nodes.stride());
}

bool TreeState::sends_to_all(int64_t slots) const {
  return context_.group.size() == 1 || link_ ||
         reducer_.is_worth_sending_to_all(slots * device_.planes());
}

void TreeState::give_columns_to(TreeBuilder& builder) const {
  builder.use_columns(host_.rules, columns_, searches_all_ ? columns_ : own_columns_);
}

void TreeState::start_tree(TreeBuilder& builder, std::span<const int32_t> columns, bool are_new) {
  if (are_new) {
    columns_ = columns;
    own_columns_ = reducer_.use_columns(*binning_, columns);
  }
  const bool searched_all = std::exchange(searches_all_, sends_to_all(1));
  if (are_new || searches_all_ != searched_all) give_columns_to(builder);
  if (context_.group.size() > 1) root_sums_.resize(device_.planes());
}

GradientSum* TreeState::built_on_host(size_t number) {
  return stages() ? staged_.data() + number * device_.planes() * device_.cells
                  : device_.histogram(built_slots_[number]);
}

void TreeState::expect_histograms(TreeBuilder& builder, std::vector<int32_t> slots) {
  built_slots_ = std::move(slots);
  if (context_.group.size() == 1 || link_) return;
  if (searches_all_ && !sends_to_all(std::ssize(built_slots_))) {
    searches_all_ = false;
    give_columns_to(builder);
  }
  if (!root_sums_.empty()) {
    context_.backend.tree_memory().copy(root_sums_.data(), device_.nodes.sums(0),
                                        std::span(root_sums_).size_bytes());
  }
  if (stages()) {
    staged_.ensure(host_memory(), std::ssize(built_slots_) * device_.planes() * device_.cells,
                   Residence::kResident);
  }
  std::vector<GradientSum*> histograms;
  for (size_t number = 0; number < built_slots_.size(); ++number) {
    for (int32_t plane = 0; plane < device_.planes(); ++plane) {
      histograms.push_back(built_on_host(number) + plane * device_.cells);
    }
  }
  reducer_.expect(std::move(histograms), searches_all_, root_sums_);
}

void TreeState::reduce_histograms(bool has_rows, const Threads& threads) {
  const std::span<const int32_t> slots = built_slots_;
  if (context_.group.size() == 1 && has_rows && !link_) return;
  Memory& memory = context_.backend.tree_memory();
  const int64_t cells = device_.planes() * device_.cells;
  const size_t bytes = cells * sizeof(GradientSum);
  for (size_t number = 0; !has_rows && number < slots.size(); ++number) {
    memory.fill_zero(device_.histogram(slots[number]), bytes);
  }
  if (link_) {
    std::vector<std::span<int64_t>> arrays(slots.size());
    std::ranges::transform(slots, arrays.begin(), [&](int32_t slot) {
      return as_integers({device_.histogram(slot), static_cast<size_t>(cells)});
    });
    if (!root_sums_.empty()) {
      arrays.push_back(as_integers({device_.nodes.sums(0), root_sums_.size()}));
      root_sums_.clear();
    }
    return link_->sum(context_.group, arrays);
  }
  if (context_.group.size() == 1) return;
  for (size_t number = 0; stages() && number < slots.size(); ++number) {
    memory.copy(built_on_host(number), device_.histogram(slots[number]), bytes);
  }
  reducer_.add_up(threads);
  if (!root_sums_.empty()) {
    memory.copy(device_.nodes.sums(0), root_sums_.data(), std::span(root_sums_).size_bytes());
    root_sums_.clear();
  }
  for (size_t number = 0; stages() && number < slots.size(); ++number) {
    memory.copy(device_.histogram(slots[number]), built_on_host(number), bytes);
  }
}

void TreeState::reduce_splits(int32_t first, int32_t end) {
  if (searches_all_) return;
  const NodeTable& nodes = host_.nodes;
  const size_t bytes = (end - first) * nodes.stride();
  std::vector<std::byte> all =
      context_.group.gather_bytes({nodes.data + first * nodes.stride(), bytes});
  for (int rank = 0; rank < context_.group.size(); ++rank) {
    if (all.size() < (rank + 1) * bytes) refuse_different_calls(context_.group.rank(), rank);
    const NodeTable theirs{&all[rank * bytes], nodes.planes, nodes.category_words};
    for (int32_t node = first; node < end; ++node) {
      if (!theirs[node - first].split.beats(nodes[node].split)) continue;
      std::memcpy(&nodes[node], &theirs[node - first], nodes.stride());
    }
  }
  context_.backend.tree_memory().copy(&device_.nodes[first], &nodes[first], bytes);
}

}  // namespace hornbeam
