#include "capi/model.h"

#include <utility>

#include "capi/calls.h"
#include "capi/results.h"
#include "model/dump.h"
#include "model/importance.h"

namespace hornbeam::capi {
namespace {

using Texts = std::vector<std::string>;

std::unique_ptr<hornbeam_model> model_from(Model content) {
  auto booster = std::make_unique<Booster>();
  booster->set_model(std::move(content));
  return model_around(std::move(booster));
}

template <class Read>
hornbeam_status give_texts(const hornbeam_model* model, hornbeam_texts** output, const Read& read) {
  return made(output, [&] {
    Texts texts;
    booster_of(model).inspect([&](const Model& content) { texts = read(content); });
    return std::make_unique<OwnedTexts>(std::move(texts));
  });
}

Texts category_texts(const Schema& schema, int32_t column) {
  if (column < 0 || column >= schema.columns) {
    throw InputError("there is no column ", column, " among the model's ", schema.columns);
  }
  if (schema.categories.empty()) return {};
  const auto& values = schema.categories[column].values;
  if (const Texts* texts = std::get_if<Texts>(&values)) return *texts;
  Texts texts;
  for (const int64_t value : std::get<1>(values)) texts.push_back(std::to_string(value));
  return texts;
}

}  // namespace

Booster& booster_of(const hornbeam_model* model) { return *required(model, "model").booster; }

std::unique_ptr<hornbeam_model> model_around(std::unique_ptr<Booster> booster) {
  return std::make_unique<hornbeam_model>(hornbeam_model{std::move(booster)});
}

std::vector<Setting> settings_from(const hornbeam_parameter* parameters, size_t count) {
  std::vector<Setting> settings;
  for (const hornbeam_parameter& parameter : list_from(parameters, count, "parameters")) {
    settings.push_back({text_from(parameter.name, "a parameter's name"),
                        text_from(parameter.value, "a parameter's value")});
  }
  return settings;
}

}  // namespace hornbeam::capi

using namespace hornbeam;
using namespace hornbeam::capi;

hornbeam_status hornbeam_model_load(const char* path, hornbeam_model** model) {
  return made(model, [&] { return model_from(load_model(path_from(path), 0)); });
}

hornbeam_status hornbeam_model_from_bytes(const void* bytes, size_t length,
                                          hornbeam_model** model) {
  return made(model, [&] {
    const auto content = list_from(static_cast<const char*>(bytes), length, "bytes");
    return model_from(read_model({content.data(), content.size()}, 0));
  });
}

hornbeam_status hornbeam_model_save(const hornbeam_model* model, const char* path) {
  return guarded([&] { booster_of(model).save_model(path_from(path)); });
}

hornbeam_status hornbeam_model_to_bytes(const hornbeam_model* model, const char* format,
                                        hornbeam_texts** bytes) {
  return made(bytes, [&] {
    Texts content(1);
    content[0] = booster_of(model).write_model(model_format_named(text_from(format, "format")));
    return std::make_unique<OwnedTexts>(std::move(content));
  });
}

hornbeam_status hornbeam_model_slice(const hornbeam_model* model, int32_t first_round,
                                     int32_t end_round, hornbeam_model** slice) {
  return made(slice,
              [&] { return model_around(booster_of(model).slice(first_round, end_round, 1)); });
}

hornbeam_status hornbeam_model_set_parameters(hornbeam_model* model,
                                              const hornbeam_parameter* parameters, size_t count) {
  return guarded([&] { booster_of(model).set_params(settings_from(parameters, count)); });
}

hornbeam_status hornbeam_model_set_attribute(hornbeam_model* model, const char* name,
                                             const char* value) {
  return guarded([&] {
    const std::optional<std::string> text = optional_text(value, "value");
    booster_of(model).set_attribute(text_from(name, "name"), text);
  });
}

hornbeam_status hornbeam_model_attribute(const hornbeam_model* model, const char* name,
                                         hornbeam_texts** value) {
  return give_texts(model, value, [&](const Model& content) {
    const auto found = content.attributes.find(text_from(name, "name"));
    return found == content.attributes.end() ? Texts() : Texts{found->second};
  });
}

hornbeam_status hornbeam_model_shape(const hornbeam_model* model, int32_t* columns,
                                     int32_t* outputs, int32_t* rounds) {
  return guarded([&] {
    booster_of(model).inspect([&](const Model& content) {
      give_if_wanted(columns, content.schema.columns);
      give_if_wanted(outputs, content.outputs());
      give_if_wanted(rounds, content.rounds());
    });
  });
}

hornbeam_status hornbeam_model_names(const hornbeam_model* model, hornbeam_texts** names) {
  return give_texts(model, names, [](const Model& content) { return content.schema.names; });
}

hornbeam_status hornbeam_model_categories(const hornbeam_model* model, int32_t column,
                                          hornbeam_texts** categories) {
  return give_texts(model, categories,
                    [&](const Model& content) { return category_texts(content.schema, column); });
}

hornbeam_status hornbeam_model_classes(const hornbeam_model* model, hornbeam_texts** labels) {
  return give_texts(model, labels, class_label_texts);
}

hornbeam_status hornbeam_model_importance(const hornbeam_model* model, const char* type,
                                          hornbeam_result** result) {
  return made(result, [&] {
    std::vector<float> scores;
    booster_of(model).inspect([&](const Model& content) {
      scores.resize(content.is_linear() ? 0 : content.schema.columns);
      for (const auto [column, score] : column_importances(content, text_from(type, "type"))) {
        (content.is_linear() ? scores.emplace_back() : scores[column]) = score;
      }
    });
    return std::make_unique<OwnedResult>(scores);
  });
}

hornbeam_status hornbeam_model_dump(const hornbeam_model* model, const char* format,
                                    hornbeam_texts** trees) {
  return give_texts(model, trees, [&](const Model& content) {
    return dump_trees(content, content.schema, text_from(format, "format"), true);
  });
}

void hornbeam_model_free(hornbeam_model* model) { delete model; }
