// Models: their files, predictions and explanations.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <hornbeam/detail/data.hpp>

namespace hornbeam::inline v1 {

// As in {"max_depth", 6}, {"device", "cuda"} or {"monotone_constraints", "[1,0,-1]"}.
struct Parameter {
  Parameter(std::string given_name, std::string text)
      : name(std::move(given_name)), value(std::move(text)) {}

  template <class Number>
    requires std::is_arithmetic_v<Number>
  Parameter(std::string given_name, Number number) : name(std::move(given_name)) {
    std::array<char, 64> text{};
    value.assign(text.data(), std::to_chars(text.data(), text.data() + text.size(), +number).ptr);
  }

  std::string name;
  std::string value;
};

using Parameters = std::vector<Parameter>;

struct Score {
  std::string data;  // the name of the evaluation set, if it has one
  std::string metric;
  double value = 0;
};

enum class Kind {
  kValues = HORNBEAM_VALUES,
  kMargins = HORNBEAM_MARGINS,  // without the objective's final transformation
  kLeaves = HORNBEAM_LEAVES,    // the number of the leaf that a row reaches in each tree
  kProbabilities = HORNBEAM_PROBABILITIES,  // a column for each of a classifier's classes
  kClasses = HORNBEAM_CLASSES,  // the position of the likeliest class in Model::classes()
};

struct PredictOptions {
  Kind kind = Kind::kValues;
  int first_round = 0;
  int end_round = 0;         // the one after the last; 0: all
  bool by_position = false;  // otherwise columns are found by name if both sides have names
};

struct ExplainOptions {
  // Rows that an absent column takes its values from. Without, the trees' covers average it out.
  const Data* background = nullptr;
  bool interactions = false;
  bool approximate = false;  // credits each split on the row's own path with the change of the mean
  int first_round = 0;
  int end_round = 0;
  bool by_position = false;
};

struct Axis {
  int column = 0;             // of the model
  std::vector<float> grid{};  // values or the model's category codes; empty: chosen from the data
};

struct Dependence {
  std::vector<Axis> axes;
  Result means;  // an axis for each grid, and one for the outputs
};

namespace detail {

inline std::vector<hornbeam_parameter> to_c(const Parameters& parameters) {
  std::vector<hornbeam_parameter> plain(parameters.size());
  for (std::size_t i = 0; i < plain.size(); ++i) {
    plain[i] = {c_text(parameters[i].name), c_text(parameters[i].value)};
  }
  return plain;
}

inline hornbeam_predict_options to_c(const PredictOptions& options) {
  return {.size = sizeof(hornbeam_predict_options),
          .kind = static_cast<std::int32_t>(options.kind),
          .first_round = options.first_round,
          .end_round = options.end_round,
          .by_position = options.by_position};
}

inline std::vector<Score> from_c(const hornbeam_scores& scores) {
  std::vector<Score> copies(scores.count);
  for (std::size_t i = 0; i < scores.count; ++i) {
    copies[i] = {scores.items[i].data, scores.items[i].metric, scores.items[i].value};
  }
  return copies;
}

}  // namespace detail

// Trees, with the parameters that train them and choose their device. Threads may share one.
class Model {
 public:
  explicit Model(detail::Owned<hornbeam_model> model) : model_(std::move(model)) {}

  // Both tell the format from the content.
  static Model load(const std::filesystem::path& path) {
    return Model(
        detail::make<hornbeam_model>(hornbeam_model_load, detail::c_text(detail::text_of(path))));
  }

  static Model from_bytes(std::string_view bytes) {
    return Model(
        detail::make<hornbeam_model>(hornbeam_model_from_bytes, bytes.data(), bytes.size()));
  }

  // JSON if the name ends in ".json", otherwise UBJSON. A failure leaves any old file as it was.
  void save(const std::filesystem::path& path) const {
    detail::check(hornbeam_model_save(handle(), detail::c_text(detail::text_of(path))));
  }

  // `format` is "ubj" or "json".
  std::string to_bytes(const std::string& format = "ubj") const {
    return std::move(
        detail::make_texts(hornbeam_model_to_bytes, handle(), detail::c_text(format))[0]);
  }

  // Shaped (rows, outputs), or (rows, trees) for leaves. A view of arrays on a GPU is scored there,
  // and the result stays there. Any other result lies on the host.
  Result predict(const Data& data, const PredictOptions& options = {}) const {
    const hornbeam_predict_options plain = detail::to_c(options);
    return Result(detail::make<hornbeam_result>(hornbeam_predict, handle(), data.handle(), &plain));
  }

  // Scores one row on the calling thread, and allocates only in the first call after the model
  // changes. `row` has the model's columns and category codes, and NaN where a value is missing.
  // `room` holds at least the model's outputs, or its trees for leaves, and at least 2 for
  // probabilities. Gives the part it filled.
  std::span<float> predict_row(std::span<const float> row, std::span<float> room,
                               const PredictOptions& options = {}) const {
    const hornbeam_predict_options plain = detail::to_c(options);
    std::size_t count = 0;
    detail::check(hornbeam_predict_row(handle(), row.data(), row.size(), &plain, room.data(),
                                       room.size(), &count));
    return room.first(count);
  }

  // The same for a model with one output.
  float predict_row(std::span<const float> row) const {
    float value = 0;
    return predict_row(row, {&value, 1}).front();
  }

  // SHAP values of the margins, in the order of the model's columns and followed by the bias.
  // Shaped (rows, outputs, columns + 1), with the last axis twice for interactions.
  Result explain(const Data& data, const ExplainOptions& options = {}) const {
    const hornbeam_explain_options plain{.size = sizeof plain,
                                         .background = detail::optional_handle(options.background),
                                         .interactions = options.interactions,
                                         .approximate = options.approximate,
                                         .first_round = options.first_round,
                                         .end_round = options.end_round,
                                         .by_position = options.by_position};
    return Result(detail::make<hornbeam_result>(hornbeam_explain, handle(), data.handle(), &plain));
  }

  // The mean prediction when one or two columns are set to each point of their grids.
  Dependence partial_dependence(const Data& data, std::vector<Axis> axes,
                                const PredictOptions& options = {}) const {
    std::vector<hornbeam_axis> plain_axes(axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      plain_axes[i] = {axes[i].grid.data(), std::ssize(axes[i].grid), axes[i].column};
    }
    const hornbeam_predict_options plain = detail::to_c(options);
    hornbeam_result* means = nullptr;
    std::array<hornbeam_result*, 2> grids{};
    detail::check(hornbeam_partial_dependence(handle(), data.handle(), plain_axes.data(),
                                              axes.size(), &plain, &means, grids.data()));
    using Owned = detail::Owned<hornbeam_result>;
    const std::array<Owned, 2> used{Owned(grids[0]), Owned(grids[1])};
    Dependence dependence{std::move(axes), Result(Owned(means))};
    for (std::size_t i = 0; i < dependence.axes.size(); ++i) {
      dependence.axes[i].grid.assign(used[i]->values, used[i]->values + used[i]->count);
    }
    return dependence;
  }

  // The scores of the parameter "eval_metric", or of the objective's own metric.
  std::vector<Score> evaluate(const Data& data) const {
    return detail::from_c(
        *detail::make<hornbeam_scores>(hornbeam_evaluate, handle(), data.handle()));
  }

  // For each column. `type` is "weight", "gain", "cover", "total_gain" or "total_cover".
  Result importance(const std::string& type) const {
    return Result(
        detail::make<hornbeam_result>(hornbeam_model_importance, handle(), detail::c_text(type)));
  }

  // Each tree with its gains and covers, as "text", "json" or "dot".
  std::vector<std::string> dump(const std::string& format = "text") const {
    return detail::make_texts(hornbeam_model_dump, handle(), detail::c_text(format));
  }

  // A model of the rounds from `first_round` to the one before `end_round`.
  Model slice(int first_round, int end_round) const {
    return Model(
        detail::make<hornbeam_model>(hornbeam_model_slice, handle(), first_round, end_round));
  }

  void set_parameters(const Parameters& parameters) {
    detail::check(hornbeam_model_set_parameters(model_.get(), detail::to_c(parameters).data(),
                                                parameters.size()));
  }

  // Attributes are saved with the model. No value removes one.
  void set_attribute(const std::string& name, const std::optional<std::string>& value) {
    detail::check(hornbeam_model_set_attribute(model_.get(), detail::c_text(name),
                                               value ? detail::c_text(*value) : nullptr));
  }

  std::optional<std::string> attribute(const std::string& name) const {
    const auto found = detail::make_texts(hornbeam_model_attribute, handle(), detail::c_text(name));
    return found.empty() ? std::nullopt : std::optional(found[0]);
  }

  int columns() const { return shape()[0]; }
  int outputs() const { return shape()[1]; }  // classes or targets; a binary objective has 1
  int rounds() const { return shape()[2]; }

  // Empty if the columns have none.
  std::vector<std::string> names() const {
    return detail::make_texts(hornbeam_model_names, handle());
  }

  // In the order of their codes, integers in decimal. Empty for numbers and for bare codes.
  std::vector<std::string> categories(int column) const {
    return detail::make_texts(hornbeam_model_categories, handle(), column);
  }

  // A classifier's labels, in the order of its probabilities. Empty for any other model.
  std::vector<std::string> classes() const {
    return detail::make_texts(hornbeam_model_classes, handle());
  }

  const hornbeam_model* handle() const { return model_.get(); }

 private:
  friend class Round;

  std::array<std::int32_t, 3> shape() const {
    std::array<std::int32_t, 3> sizes{};
    detail::check(hornbeam_model_shape(handle(), &sizes[0], &sizes[1], &sizes[2]));
    return sizes;
  }

  detail::Owned<hornbeam_model> model_;
};

}  // namespace hornbeam::inline v1
