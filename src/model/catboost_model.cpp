#include "model/catboost_model.h"

#include <array>
#include <functional>

#include "base/caller.h"
#include "base/number_text.h"
#include "model/catboost_columns.h"
#include "model/imported_model.h"
#include "model/model_info.h"
#include "params/declarations.h"

namespace hornbeam::catboost {
namespace {

constexpr ObjectiveMatch kLosses[] = {
    {"RMSE MultiRMSE MultiRMSEWithMissingValues Lq Expectile MultiQuantile LogLinQuantile Cox "
     "SurvivalAft PythonUserDefinedPerObject PythonUserDefinedMultiTarget",
     "reg:squarederror"},
    {"MAE MAPE", "reg:absoluteerror"},
    {"Huber LogCosh", "reg:pseudohubererror"},
    {"Quantile", "reg:quantileerror"},
    {"Poisson", "count:poisson"},
    {"Tweedie", "reg:tweedie"},
    {"Logloss CrossEntropy Focal MultiLogloss MultiCrossEntropy MultiClassOneVsAll",
     "binary:logistic"},
    {"MultiClass", "multi:softprob"},
    {"PairLogit PairLogitPairwise", "rank:pairwise"},
    {"YetiRank YetiRankPairwise LambdaMart StochasticRank StochasticFilter QueryRMSE QuerySoftMax "
     "QueryCrossEntropy GroupQuantile",
     "rank:ndcg"},
};

// CatBoost itself stops at 16 levels for symmetric trees.
constexpr size_t kMostSymmetricLevels = 24;

Json parse_json(std::string_view text) try {
  return Json::parse(text);
} catch (const Json::parse_error& error) {
  if (error.byte > text.size()) throw InputError("it is cut off after ", text.size(), " bytes");
  throw InputError("it is not valid JSON at byte ", error.byte);
} catch (const Json::out_of_range&) {
  throw InputError("it has a number that is too large for float64");
}

// Some releases keep such a member as JSON within text.
const Json& nested_json(const Json& object, const char* key, Json& storage) {
  const Json& member = optional_member(object, key);
  if (!member.is_string()) return member;
  return storage = parse_json(text_in(object, key));
}

void read_loss(const Json& info, int32_t outputs, Model& model) {
  Json storage;
  const Json& loss = optional_member(nested_json(info, "params", storage), "loss_function");
  // A model that was summed from others may have none, and predicts its margins.
  const std::string name = loss.is_null() ? "RMSE" : text_in(loss, "type");
  const std::string_view ours = matching_objective(kLosses, name);
  if (ours.empty()) {
    throw InputError("its loss is '", name, "', whose predictions Hornbeam has no link for");
  }
  std::vector<Setting> settings;
  const auto carry_over = [&](const char* theirs, const char* parameter, const char* usual) {
    const Json& given = optional_member(loss, "params");
    settings.push_back({parameter, given.contains(theirs) ? text_in(given, theirs) : usual});
  };
  if (name == "Quantile") carry_over("alpha", "quantile_alpha", "0.5");
  if (name == "Tweedie") carry_over("variance_power", "tweedie_variance_power", "1.5");
  set_imported_objective(model, ours, outputs, std::move(settings));
}

void read_class_labels(const Json& info, Model& model) {
  if (const char* key = "binclass_probability_threshold";
      info.contains(key) && parse_exactly<double>(text_in(info, key)) != 0.5) {
    throw InputError("it has a probability threshold other than 0.5, which cannot be converted");
  }
  Json storage;
  const Json& classes = nested_json(info, "class_params", storage);
  const Json& names = list_in(classes, "class_names");
  const Json& numbers = list_in(classes, "class_to_label");
  const int32_t count = objective_traits(model.objective).classes(model.outputs());
  if (count == 0 || std::ssize(numbers) != count) return;
  Json labels = Json::array();
  bool are_positions = true;
  for (const Json& number : numbers) {
    const double at = as_number(number, "class_to_label");
    if (!names.empty() && !(at >= 0 && at < static_cast<double>(names.size()))) {
      throw InputError("'class_names' has no class ", at);
    }
    const Json& label = names.empty() ? number : names[static_cast<size_t>(at)];
    if (label.is_structured() || label.is_null()) throw InputError("a class has no label");
    are_positions = are_positions && label == labels.size();
    labels.push_back(label);
  }
  if (are_positions) return;
  const auto all = [&](auto is_kind) {
    return std::all_of(labels.begin(), labels.end(), std::mem_fn(is_kind));
  };
  const char* dtype = all(&Json::is_boolean)          ? "bool"
                      : all(&Json::is_number_integer) ? "int64"
                      : all(&Json::is_number)         ? "float64"
                                                      : "str";
  model.attributes[kClassesAttribute] =
      Json{{"version", 1}, {"dtype", dtype}, {"labels", labels}}.dump(-1, ' ', true);
}

// All nodes of a level ask the same. The first split is the lowest bit of a leaf's number, so the
// last is the root; CatBoost's Shapley values take them in that order too.
ImportedTree read_symmetric_tree(const Json& source, int32_t width, Columns& columns) {
  const Json& splits = list_in(source, "splits");
  const Json& values = list_in(source, "leaf_values");
  const Json& weights = list_in(source, "leaf_weights");
  if (splits.size() > kMostSymmetricLevels) throw InputError("it has ", splits.size(), " levels");
  const size_t leaves = size_t{1} << splits.size();
  if (values.size() != leaves * width || (!weights.empty() && weights.size() != leaves)) {
    throw InputError("it has ", values.size(), " 'leaf_values' and ", weights.size(),
                     " 'leaf_weights' for ", leaves, " leaves and ", width, " outputs");
  }
  ImportedTree tree = imported_leaf(width);
  int32_t node = 0;
  for (size_t level = 0; level < splits.size(); ++level) {
    for (const int32_t end = 2 * node + 1; node < end; ++node) {
      columns.read_split(splits[splits.size() - 1 - level], node, tree.shape);
      tree.branch(node);
    }
  }
  for (size_t at = 0; at < values.size(); ++at) {
    tree.values[(leaves - 1) * width + at] = as_number(values[at], "leaf_values");
  }
  for (const Json& weight : weights)
    tree.shape.nodes[node++].cover = as_float(weight, "leaf_weights");
  return tree;
}

ImportedTree read_nested_tree(const Json& root, int32_t width, Columns& columns) {
  // The shape comes first, so that memory is taken only for values that the file holds.
  std::vector<const Json*> theirs{&root};  // for each of our nodes
  for (size_t node = 0; node < theirs.size(); ++node) {
    const Json& source = *theirs[node];
    if (source.contains("split")) {
      theirs.insert(theirs.end(),
                    {&optional_member(source, "left"), &optional_member(source, "right")});
    } else if (std::ssize(optional_member(source, "value")) != width) {
      throw InputError("a leaf must have a 'value' for each of ", width, " outputs");
    }
  }
  ImportedTree tree = imported_leaf(width);
  for (int32_t node = 0; node < std::ssize(theirs); ++node) {
    const Json& source = *theirs[node];
    if (source.contains("split")) {
      columns.read_split(optional_member(source, "split"), node, tree.shape);
      tree.branch(node);
      continue;
    }
    // A lone number iterates as a list of one.
    for (int64_t at = int64_t{node} * width; const Json& value : optional_member(source, "value")) {
      tree.values[at++] = as_number(value, "value");
    }
    if (source.contains("weight"))
      tree.shape.nodes[node].cover = as_float(optional_member(source, "weight"), "weight");
  }
  return tree;
}

// CatBoost keeps no gains. In their place goes how much of the variance of the tree's values each
// split explains, which is what its own importances start from.
void set_gains(ImportedTree& tree) {
  const int64_t width = tree.shape.leaf_width;
  for (int64_t at = 0; at < std::ssize(tree.shape.nodes); ++at) {
    TreeNode& node = tree.shape.nodes[at];
    if (node.is_leaf()) continue;
    double gain = 0;
    for (const int32_t child : {node.left, node.right}) {
      for (int64_t output = 0; output < width; ++output) {
        const double step = tree.values[child * width + output] - tree.values[at * width + output];
        gain += tree.shape.nodes[child].cover * step * step;
      }
    }
    node.gain = static_cast<float>(std::min<double>(FLT_MAX, gain));
  }
}

// A margin is the sum of the leaves, times the scale, plus the bias.
struct ScaleAndBias {
  double scale = 1;
  std::vector<double> bias;  // empty if it is zero
};

ScaleAndBias read_scale_and_bias(const Json& document) {
  const char* key = "scale_and_bias";
  const Json& pair = list_in(document, key);
  if (pair.size() != 2) throw InputError("'", key, "' must have two items");
  ScaleAndBias result{as_number(pair[0], key)};
  for (const Json& bias : pair[1]) result.bias.push_back(as_number(bias, key));
  return result;
}

// By the first leaf of the first tree.
int64_t count_outputs(const Json& tree, bool is_symmetric) {
  if (is_symmetric) {
    return std::ssize(list_in(tree, "leaf_values")) >>
           std::min(list_in(tree, "splits").size(), kMostSymmetricLevels);
  }
  const Json* node = &tree;
  while (node->contains("split")) node = &optional_member(*node, "left");
  return std::ssize(optional_member(*node, "value"));
}

}  // namespace

bool is_json_model(std::string_view text) {
  const size_t start = text.find_first_not_of(" \t\r\n", 1);
  if (!text.starts_with('{') || start == text.npos) return false;
  return std::ranges::any_of(
      std::array{"\"ctr_data\"", "\"features_info\"", "\"model_info\"", "\"oblivious_trees\"",
                 "\"scale_and_bias\"", "\"trees\""},
      [&](std::string_view key) { return text.substr(start).starts_with(key); });
}

Model read_json_model(std::string_view text) {
  const Json document = parse_json(text);
  Columns columns(optional_member(document, "features_info"));
  const bool is_symmetric = document.contains("oblivious_trees");
  const Json& sources = list_in(document, is_symmetric ? "oblivious_trees" : "trees");
  if (sources.empty()) throw InputError("it has no trees");
  const auto outputs = static_cast<int32_t>(
      std::clamp<int64_t>(count_outputs(sources[0], is_symmetric), 1, kMostOutputs));
  Model model;
  read_loss(optional_member(document, "model_info"), outputs, model);
  read_class_labels(optional_member(document, "model_info"), model);
  auto [scale, bias] = read_scale_and_bias(document);
  if (std::ranges::all_of(bias, [](double value) { return value == 0; })) bias.assign(outputs, 0);
  if (std::ssize(bias) != outputs) {
    throw InputError("it has ", bias.size(), " biases for ", outputs, " outputs");
  }

  std::vector<ImportedTree> trees;
  for (const Json& source : sources) {
    poll_interrupt();
    try {
      ImportedTree tree =
          (is_symmetric ? read_symmetric_tree : read_nested_tree)(source, outputs, columns);
      for (size_t at = 0; double& value : tree.values) {
        value = value * scale + (trees.empty() ? bias[at++ % outputs] : 0);
      }
      tree.sum_up();
      set_gains(tree);
      trees.push_back(std::move(tree));
    } catch (const InputError& error) {
      throw InputError("tree ", trees.size(), ": ", error.what());
    }
  }
  model.schema = columns.take_schema();
  add_imported_trees(model, std::move(trees), 1);
  return model;
}

}  // namespace hornbeam::catboost
