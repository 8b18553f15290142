#include "model/lightgbm_model.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/caller.h"
#include "model/lightgbm_columns.h"
#include "model/lightgbm_tree.h"
#include "model/statistic_table.h"

namespace hornbeam::lightgbm {
namespace {

constexpr ObjectiveMatch kObjectives[] = {
    {"regression custom", "reg:squarederror"},
    {"regression_l1 mape", "reg:absoluteerror"},
    {"huber fair", "reg:pseudohubererror"},
    {"quantile", "reg:quantileerror"},
    {"poisson", "count:poisson"},
    {"gamma", "reg:gamma"},
    {"tweedie", "reg:tweedie"},
    {"binary multiclassova", "binary:logistic"},
    {"cross_entropy xentropy", "reg:logistic"},
    {"multiclass", "multi:softprob"},
    {"lambdarank rank_xendcg", "rank:ndcg"},
};

// Returns what LightGBM multiplies the margin by before its link.
double read_objective(const TextFile& file, int32_t outputs, Model& model) {
  // The name, and then options such as "sigmoid:1". A custom objective leaves no line.
  const auto words = split_words(file.header.find("objective"), " ");
  const std::string_view name = words.empty() ? "custom" : words.front();
  const std::string_view ours = matching_objective(kObjectives, name);
  if (ours.empty()) {
    throw InputError("its objective is '", excerpt(name),
                     "', whose predictions Hornbeam has no link for");
  }
  double factor = 1;
  for (const std::string_view word : words) {
    if (word == "sqrt") {
      throw InputError("it squares its predictions (reg_sqrt), which cannot be converted");
    }
    if (!word.starts_with("sigmoid:")) continue;
    factor = parse_exactly<double>(word.substr(word.find(':') + 1)).value_or(0);
    if (!(factor > 0)) throw InputError("'sigmoid' must be a positive number");
  }
  std::vector<Setting> settings;
  const auto carry_over = [&](const char* theirs, const char* parameter, const char* usual) {
    settings.push_back(
        {parameter, file.parameters.has(theirs) ? excerpt(file.parameters.find(theirs)) : usual});
  };
  if (name == "quantile") carry_over("alpha", "quantile_alpha", "0.9");
  if (name == "tweedie") carry_over("tweedie_variance_power", "tweedie_variance_power", "1.5");
  set_imported_objective(model, ours, outputs, std::move(settings));
  return factor;
}

// Calls use(node, edge) for each numeric split.
template <class Use>
void for_each_edge(std::vector<TreeWithEdges>& trees, const Use& use) {
  for (TreeWithEdges& each : trees) {
    for (size_t at = 0; TreeNode& node : each.tree.shape.nodes) {
      const double edge = each.edges[at++];
      if (!node.is_leaf() && !node.categorical) use(node, edge);
    }
  }
}

// A column is rounded if float32 can keep its edges apart, which leaves the model portable.
// Otherwise it is ranked. An infinite edge only parts the missing values from the rest.
void set_thresholds(std::vector<TreeWithEdges>& trees, Model& model) {
  std::map<int32_t, std::vector<double>> edges_by_column;
  for_each_edge(trees, [&](const TreeNode& node, double edge) {
    if (edge < HUGE_VAL) edges_by_column[node.column].push_back(edge);
  });
  for (auto& [column, edges] : edges_by_column) {
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    if (RoundedColumn rounded{column, edges}; rounded.is_valid()) {
      model.inputs.rounded.push_back(std::move(rounded));
    } else if (std::ssize(edges) < kMostStatisticLevels) {
      model.inputs.ranked.push_back({column, std::move(edges)});
    } else {
      throw InputError(model.schema.describe(column), " has too many thresholds");
    }
  }
  for_each_edge(trees, [&](TreeNode& node, double edge) {
    const RankedColumn* ranked = model.inputs.find_ranked(node.column);
    node.threshold = edge == HUGE_VAL    ? HUGE_VALF
                     : ranked != nullptr ? ranked->rank_of(edge)
                                         : threshold_at(edge);
  });
}

// The marker must not apply to category 0, and it spares only columns with a dictionary. So columns
// of integer categories get one, in which each category is its own code.
void spare_categories_from_marker(std::vector<TreeWithEdges>& trees, Schema& schema) {
  std::map<int32_t, int64_t> sizes;
  for (const TreeWithEdges& each : trees) {
    for (const TreeNode& node : each.tree.shape.nodes) {
      if (node.category_count == 0 || schema.is_categorical(node.column)) continue;
      int64_t& size = sizes[node.column];
      size = std::max<int64_t>(size, each.tree.shape.categories_of(node).back() + 1);
    }
  }
  for_each_edge(trees, [&](const TreeNode& node, double) {
    if (!sizes.contains(node.column)) return;
    throw InputError(schema.describe(node.column), " has both numeric and categorical splits");
  });
  int64_t total = 0;
  for (const auto& [column, size] : sizes) {
    total += size;
    if (total > 1 << 24) throw InputError("it has zero_as_missing and too many categories");
    std::vector<int64_t> codes(size);
    std::iota(codes.begin(), codes.end(), 0);
    schema.types.resize(schema.columns, "float");
    schema.categories.resize(schema.columns);
    schema.types[column] = "c";
    schema.categories[column] = {std::move(codes)};
  }
}

void set_missing_marker(std::vector<TreeWithEdges>& trees, Model& model) {
  if (std::ranges::none_of(trees, &TreeWithEdges::zero_is_missing)) return;
  if (std::ranges::any_of(trees, &TreeWithEdges::zero_is_present)) {
    throw InputError("only some of its splits have zero_as_missing, which cannot be converted");
  }
  model.inputs.missing = 0;
  spare_categories_from_marker(trees, model.schema);
}

}  // namespace

bool is_text_model(std::string_view text) {
  return text.starts_with("tree") &&
         text.find_first_of("\r\n") == text.find_first_not_of(" \t", 4) && text.size() > 4;
}

Model read_text_model(std::string_view text, const FrameColumns& frame) {
  const TextFile file(text);
  const std::string_view version = file.header.words("version", 1).front();
  if (version != "v2" && version != "v3" && version != "v4") {
    throw InputError("it is in LightGBM's format '", excerpt(version),
                     "', and Hornbeam reads v2 to v4");
  }
  const int32_t outputs = file.header.integer("num_tree_per_iteration", 1, kMostOutputs);
  const auto count = static_cast<int32_t>(file.trees.size());
  if (count == 0 || count % outputs != 0) {
    throw InputError("it has ", count, " trees, for rounds of ", outputs);
  }
  Model model{.schema = read_schema(file, frame)};
  double scale = read_objective(file, outputs, model);
  // A random forest becomes one round, whose trees add up to their mean.
  const bool is_forest = file.header.has("average_output");
  if (is_forest) model.num_parallel_tree = count / outputs;
  scale /= model.num_parallel_tree;

  std::vector<TreeWithEdges> trees;
  TreeReader reader(model.schema, text.size());
  for (int32_t index = 0; index < count; ++index) {
    poll_interrupt();
    try {
      trees.push_back(reader.read(file.trees[index], scale));
    } catch (const InputError& error) {
      throw InputError("tree ", index, ": ", error.what());
    }
    trees.back().tree.output = index % outputs;
  }
  set_missing_marker(trees, model);
  set_thresholds(trees, model);

  std::vector<ImportedTree> finished;
  finished.reserve(trees.size());
  for (TreeWithEdges& each : trees) finished.push_back(std::move(each.tree));
  if (is_forest) std::ranges::stable_sort(finished, {}, &ImportedTree::output);
  add_imported_trees(model, std::move(finished), outputs * model.num_parallel_tree);
  return model;
}

}  // namespace hornbeam::lightgbm
