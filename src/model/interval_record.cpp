#include "model/interval_record.h"

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/orders.h"
#include "model/model_file.h"

namespace hornbeam {
namespace {

// Linear between the points, and level beyond them. `places` ascend.
double interpolated(std::span<const double> places, std::span<const double> values, double place) {
  const auto next = std::ranges::upper_bound(places, place) - places.begin();
  if (next == 0) return values.front();
  if (next == std::ssize(places)) return values.back();
  const double share = (place - places[next - 1]) / (places[next] - places[next - 1]);
  return values[next - 1] + share * (values[next] - values[next - 1]);
}

Model model_of_trees(std::vector<Tree> trees, Schema schema) {
  const int64_t count = std::ssize(trees);
  return {.schema = std::move(schema),
          .base_score = {0},
          .trees = std::move(trees),
          .tree_outputs = std::vector<int32_t>(count),
          .round_starts = numbers_below<int32_t>(count + 1)};
}

// An attribute holds only text.
std::string hex_of(std::string_view bytes) {
  std::string hex;
  for (const char byte : bytes) {
    for (const int shift : {4, 0}) hex += "0123456789abcdef"[byte >> shift & 15];
  }
  return hex;
}

// The model's checksum tells if they were no digits.
std::string bytes_of(const std::string& hex) {
  std::string bytes(hex.size() / 2, 0);
  for (size_t at = 0; at < bytes.size(); ++at)
    std::from_chars(&hex[2 * at], &hex[2 * at + 2], reinterpret_cast<uint8_t&>(bytes[at]), 16);
  return bytes;
}

bool suits(const IntervalRecord& record, const Model& spread, const Model& model) {
  bool splits_suit = spread.outputs() == 1 && spread.tree_columns() == model.tree_columns();
  for_each_split(spread, [&](const TreeNode& node) {
    splits_suit = splits_suit && !(node.categorical && node.column >= model.schema.columns);
  });
  return splits_suit && model.outputs() == 1 && !record.widths.empty() &&
         record.widths.size() == record.predictions.size() && record.errors.size() >= 2 &&
         std::ranges::is_sorted(record.predictions) && std::ranges::is_sorted(record.errors);
}

}  // namespace

double IntervalRecord::width_at(double prediction) const {
  return interpolated(predictions, widths, prediction);
}

// A new row's error is as likely to fall in each of the gaps between the sorted errors, and beyond
// either end.
std::pair<double, double> IntervalRecord::error_range(double coverage) const {
  if (!(coverage > 0 && coverage < 1)) {
    throw InputError("coverage must lie between 0 and 1, not ", coverage);
  }
  const auto count = static_cast<double>(rows);
  const double rank = (count + 1) * (1 - coverage) / 2 - 1;
  if (rank < -1e-9) {
    throw InputError("a coverage of ", coverage, " needs ", std::ceil(2 / (1 - coverage) - 1),
                     " held-out rows, but the model had ", rows);
  }
  const std::vector<double> places = numbers_below<double>(std::ssize(errors));
  const double place = rank / (count - 1) * places.back();
  return {interpolated(places, errors, place), interpolated(places, errors, places.back() - place)};
}

Model IntervalRecord::spread_model(const Model& owner) const {
  Model model = model_of_trees(trees, owner.schema);
  model.derivations = owner.derivations;
  model.inputs = owner.inputs;
  return model;
}

void store_intervals(const IntervalRecord& record, Model& model) {
  const Model spread = model_of_trees(record.trees, {model.tree_columns()});
  model.attributes[kIntervalsAttribute] =
      nlohmann::json{{"version", 1},
                     {"rounds", model.rounds()},
                     {"rows", record.rows},
                     {"positive", record.is_positive},
                     {"predictions", record.predictions},
                     {"widths", record.widths},
                     {"errors", record.errors},
                     {"trees", hex_of(write_model(spread, ModelFormat::kCompact))}}
          .dump();
}

IntervalRecord stored_intervals(const Model& model) try {
  const auto found = model.attributes.find(kIntervalsAttribute);
  if (found == model.attributes.end()) {
    throw InputError(
        "the model has no intervals: they need self-tuning for one numeric target, with rows held "
        "out or an evaluation set");
  }
  const nlohmann::json stored = nlohmann::json::parse(found->second);
  if (stored.at("version") != 1) throw InputError("the model's intervals need a later release");
  if (stored.at("rounds") != model.rounds()) {
    throw InputError("the model has changed since its intervals were calibrated");
  }
  const Model spread = read_model(bytes_of(stored.at("trees")), 1, kIntervalsAttribute);
  IntervalRecord record{stored.at("predictions"), stored.at("widths"), spread.trees,
                        stored.at("errors"),      stored.at("rows"),   stored.at("positive")};
  if (suits(record, spread, model)) return record;
  throw InputError("the attribute ", kIntervalsAttribute, " does not belong to this model");
} catch (const nlohmann::json::exception& error) {
  throw InputError("the model's attribute ", kIntervalsAttribute, " is unreadable: ", error.what());
}

}  // namespace hornbeam
