#include "model/dump.h"

#include <algorithm>
#include <cmath>

#include "base/caller.h"
#include "base/error.h"
#include "base/number_text.h"
#include "model/document.h"
#include "model/feature_map.h"
#include "model/shown_split.h"
#include "model/tree_walk.h"

// The layouts follow XGBoost's to the byte, since programs parse them.
namespace hornbeam {
namespace {

using Kind = ShownSplit::Kind;
using PrintNumber = std::string (*)(float);

// Keeps the size of a dump proportional to the size of the tree.
constexpr int32_t kDeepestIndent = 1024;

size_t indent(int32_t depth) { return std::min(depth, kDeepestIndent); }

template <class... Parts>
void append(std::string& out, const Parts&... parts) {
  const auto append_one = [&]<class Part>(const Part& part) {
    if constexpr (std::is_same_v<Part, int32_t>) {
      out += std::to_string(part);
    } else {
      out += part;
    }
  };
  (append_one(parts), ...);
}

std::string json_number(float value) {
  return std::isfinite(value) ? nine_digit_text(value) : scientific_text(value);
}

std::string threshold_text(const ShownSplit& split, PrintNumber print) {
  if (split.kind == Kind::kRanked && std::isfinite(split.threshold)) {
    return doubles_text({&split.threshold, 1});
  }
  const bool is_whole = split.kind == Kind::kInteger && std::abs(split.threshold) < 0x1p63;
  return is_whole ? std::to_string(static_cast<int64_t>(split.threshold))
                  : print(static_cast<float>(split.threshold));
}

// The parts of one tree that all formats show.
struct TreeText {
  const Tree& tree;
  const Schema& schema;
  const InputRules& inputs;
  const TreeColumns& columns;
  bool with_stats;

  std::string name(const TreeNode& node) const {
    return escaped(shown_name(schema, columns, node.column));
  }

  std::string codes(const TreeNode& node, std::string_view separator) const {
    std::string out;
    for (const int32_t code : tree.categories_of(node))
      append(out, out.empty() ? "" : separator, code);
    return out;
  }

  // When abridged, a long vector shows its first two values and its last.
  std::string leaf(int32_t node, bool abridged, PrintNumber print) const {
    const int32_t width = tree.leaf_width;
    const float* values = &tree.leaf_values[int64_t{node} * width];
    if (width == 1) return print(values[0]);
    const bool skips = abridged && width > 3;
    std::string out = "[";
    for (int32_t i = 0; i < (skips ? 2 : width - 1); ++i) append(out, print(values[i]), ", ");
    append(out, skips ? "..., " : "", print(values[width - 1]), "]");
    return out;
  }

  // What follows the column's name in the text and dot formats.
  std::string condition(const TreeNode& node, const ShownSplit& split) const {
    if (split.kind == Kind::kCategories) return ":{" + codes(node, ",") + "}";
    return split.has_threshold() ? "<" + threshold_text(split, nine_digit_text) : "";
  }

  std::string stats(const TreeNode& node, char separator) const {
    std::string out;
    if (!with_stats) return out;
    if (!node.is_leaf()) append(out, separator, "gain=", nine_digit_text(node.gain));
    append(out, separator, "cover=", nine_digit_text(node.cover));
    return out;
  }
};

std::string dump_text(const TreeText& text) {
  std::string out;
  for (const Visit& visit : walk_tree(text.tree)) {
    const TreeNode& node = text.tree.nodes[visit.node];
    if (node.is_leaf()) {
      out.append(indent(visit.depth), '\t');
      append(out, visit.node, ":leaf=", text.leaf(visit.node, true, nine_digit_text));
    } else {
      const ShownSplit split(node, text.schema, text.inputs);
      if (split.kind != Kind::kIndicator) out.append(indent(visit.depth), '\t');
      append(out, visit.node, ":[", text.name(node), text.condition(node, split),
             "] yes=", split.yes, ",no=", split.no);
      if (split.kind != Kind::kIndicator) append(out, ",missing=", split.missing);
    }
    append(out, text.stats(node, ','), '\n');
  }
  return out;
}

void append_json_split(const TreeText& text, const Visit& visit, std::string& out) {
  const TreeNode& node = text.tree.nodes[visit.node];
  const ShownSplit split(node, text.schema, text.inputs);
  append(out, R"(, "depth": )", visit.depth, R"(, "split": ")", text.name(node), '"');
  if (split.kind != Kind::kIndicator) {
    append(out, R"(, "split_condition": )",
           split.has_threshold() ? threshold_text(split, json_number)
                                 : "[" + text.codes(node, ", ") + "]");
  }
  append(out, R"(, "yes": )", split.yes, R"(, "no": )", split.no);
  if (split.kind != Kind::kIndicator) append(out, R"(, "missing": )", split.missing);
  out += ' ';
  if (text.with_stats) {
    append(out, R"(, "gain": )", json_number(node.gain), R"(, "cover": )", json_number(node.cover));
  }
  out += ", \"children\": [\n";
}

std::string dump_json(const TreeText& text) {
  std::string out;
  const std::vector<Visit> visits = walk_tree(text.tree);
  for (size_t i = 0; i < visits.size(); ++i) {
    const Visit& visit = visits[i];
    const TreeNode& node = text.tree.nodes[visit.node];
    out.append(2 * indent(visit.depth + 1), ' ');
    append(out, R"({ "nodeid": )", visit.node);
    if (!node.is_leaf()) {
      append_json_split(text, visit, out);
      continue;
    }
    append(out, R"(, "leaf": )", text.leaf(visit.node, false, json_number), ' ');
    if (text.with_stats) append(out, R"(, "cover": )", json_number(node.cover), ' ');
    out += '}';
    const bool is_last = i + 1 == visits.size();
    for (int32_t depth = visit.depth; depth > (is_last ? 0 : visits[i + 1].depth); --depth) {
      append(out, '\n', std::string(2 * indent(depth), ' '), "]}");
    }
    if (!is_last) out += ", \n";
  }
  return out;
}

// Graphviz reads HTML entities even in plain labels.
std::string without_entities(std::string_view label) {
  std::string out;
  for (const char letter : label) append(out, letter, letter == '&' ? "amp;" : "");
  return out;
}

// The options of the dot format, ready to print.
struct DotStyle {
  std::string graph;
  std::string split;
  std::string leaf;
  std::string yes_color = "#0000FF";
  std::string no_color = "#FF0000";

  void set(const std::string& section, const std::string& name, const std::string& value) {
    constexpr std::string_view kNameLetters =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    if (name.empty() || name.find_first_not_of(kNameLetters) != std::string::npos) {
      throw InputError("'", name, "' is not the name of a Graphviz attribute");
    }
    const std::string attribute = name + "=\"" + escaped(value) + "\" ";
    if (section == "graph_attrs") {
      append(graph, "    graph [ ", attribute, "]\n");
    } else if (section == "condition_node_params") {
      split += attribute;
    } else if (section == "leaf_node_params") {
      leaf += attribute;
    } else if (section == "edge" && (name == "yes_color" || name == "no_color")) {
      (name == "yes_color" ? yes_color : no_color) = escaped(value);
    } else {
      throw InputError("'", name, "' of '", section, "' is unknown");
    }
  }
};

std::string option_text(const Document& section, const std::string& name) {
  const auto& value = section.find(name)->value;
  if (const auto* whole = std::get_if<int64_t>(&value)) return std::to_string(*whole);
  if (const auto* real = std::get_if<float>(&value)) return shortest_text(*real);
  return section.text(name);
}

DotStyle read_dot_style(std::string_view json) {
  DotStyle style;
  if (json.empty()) return style;
  try {
    Document root;
    root["options"] = parse_document(json, ModelFormat::kJson);
    const Document& options = root.object("options");
    for (const auto& [key, section] : root.members("options")) {
      for (const auto& [name, value] : options.members(key)) {
        style.set(key, name, option_text(section, name));
      }
    }
  } catch (const InputError& error) {
    throw InputError("bad options for the dot format: ", error.what());
  }
  return style;
}

std::string dump_dot(const TreeText& text, const DotStyle& style) {
  std::string out = "digraph {\n    graph [ rankdir=TB ]\n" + style.graph;
  for (const Visit& visit : walk_tree(text.tree)) {
    const TreeNode& node = text.tree.nodes[visit.node];
    append(out, "\n    ", visit.node, " [ label=\"");
    if (node.is_leaf()) {
      append(out, "leaf=", text.leaf(visit.node, true, nine_digit_text), text.stats(node, '\n'),
             "\" ", style.leaf, "]\n");
      continue;
    }
    // This format does not round the thresholds of integer columns.
    ShownSplit split(node, text.schema, text.inputs);
    if (split.kind == Kind::kInteger) split = ShownSplit(node, Schema(), {});
    append(out, without_entities(text.name(node)), text.condition(node, split),
           text.stats(node, '\n'), "\" ", style.split, "]\n");
    for (const int32_t child : {node.left, node.right}) {
      const bool is_yes = (child == node.right) == node.categorical;
      const bool is_missing = child == split.missing;
      append(out, "    ", visit.node, " -> ", child, " [label=\"", is_yes ? "yes" : "no",
             is_missing ? ", missing" : "", "\" color=\"",
             is_missing ? style.yes_color : style.no_color, "\"]\n");
    }
  }
  return out + "}";
}

}  // namespace

std::vector<std::string> dump_trees(const Model& model, const Schema& shown,
                                    std::string_view format, bool with_stats) {
  const bool is_dot = format == "dot" || format.starts_with("dot:");
  if (!is_dot && format != "text" && format != "json") {
    throw InputError("the dump format must be text, json or dot, not '", format, "'");
  }
  const DotStyle style = read_dot_style(format.starts_with("dot:") ? format.substr(4) : "");
  const TreeColumns columns(model);
  std::vector<std::string> dumps;
  for (const Tree& tree : model.trees) {
    poll_interrupt();
    const TreeText text{tree, shown, model.inputs, columns, with_stats};
    dumps.push_back(is_dot             ? dump_dot(text, style)
                    : format == "json" ? dump_json(text)
                                       : dump_text(text));
  }
  return dumps;
}

}  // namespace hornbeam
