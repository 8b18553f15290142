#include "booster/booster.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>

#include "engine.h"
#include "model/catboost_model.h"
#include "model/dump.h"
#include "model/feature_map.h"
#include "model/importance.h"
#include "model/lightgbm_model.h"
#include "model/model_file.h"
#include "model/node_table.h"
#include "native_call.h"
#include "results.h"
#include "settings.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

// Every call releases the GIL before it waits for the booster, whose holder may need the GIL.
namespace hornbeam {
namespace {

using Path = std::filesystem::path;

template <class Read>
auto from_model(Booster& booster, const Read& read) {
  const NativeCall call;
  std::invoke_result_t<Read, const Model&> result;
  booster.inspect([&](const Model& model) { result = read(model); });
  return result;
}

nb::bytearray model_bytes(Booster& booster, std::string_view format_name) {
  const ModelFormat format = model_format_named(format_name);
  const std::string bytes = without_gil([&] { return booster.write_model(format); });
  return nb::bytearray(bytes.data(), bytes.size());
}

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void load_bytes(Booster& booster, const Bytes& bytes, const Environment& environment) {
  const NativeCall call;
  booster.set_model(
      read_model({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, environment.threads));
}

void load_file(Booster& booster, const Path& path, const Environment& environment) {
  booster.set_model(load_model(path, environment.threads));
}

std::optional<std::string> attribute(Booster& booster, const std::string& name) {
  return from_model(booster, [&](const Model& model) {
    const auto found = model.attributes.find(name);
    return found == model.attributes.end() ? std::nullopt : std::optional(found->second);
  });
}

void load_lightgbm(Booster& booster, const std::string& text, std::vector<std::string> names,
                   std::optional<std::vector<int32_t>> category_columns) {
  const NativeCall call;
  booster.set_model(
      lightgbm::read_text_model(text, {std::move(names), std::move(category_columns)}));
}

void load_catboost(Booster& booster, const nb::bytes& json) {
  const std::string_view content(json.c_str(), json.size());
  const NativeCall call;
  booster.set_model(catboost::read_json_model(content));
}

std::vector<std::string> dump(Booster& booster, const Path& feature_map, std::string_view format,
                              bool with_stats) {
  return from_model(booster, [&](const Model& model) {
    return dump_trees(model, shown_schema(model.schema, feature_map), format, with_stats);
  });
}

std::vector<std::pair<std::string, float>> importances(Booster& booster, const Path& feature_map,
                                                       std::string_view type) {
  return from_model(booster, [&](const Model& model) {
    const Schema shown = shown_schema(model.schema, feature_map);
    std::vector<std::pair<std::string, float>> scores;
    for (const auto [column, score] : column_importances(model, type)) {
      scores.emplace_back(shown_name(shown, column), score);
    }
    return scores;
  });
}

template <bool kWithDerived>
std::vector<std::string> shown_names(Booster& booster, const Path& feature_map) {
  return from_model(booster, [&](const Model& model) {
    const Schema shown = shown_schema(model.schema, feature_map);
    const TreeColumns columns(model);
    std::vector<std::string> names(kWithDerived ? model.tree_columns() : shown.columns);
    for (int32_t column = 0; column < std::ssize(names); ++column) {
      names[column] = shown_name(shown, columns, column);
    }
    return names;
  });
}

// The numbers of trees and of leaves, and the depth of the deepest tree.
std::array<int64_t, 3> forest_size(Booster& booster) {
  return from_model(booster, [](const Model& model) {
    std::array<int64_t, 3> size{std::ssize(model.trees)};
    for (const Tree& tree : model.trees) {
      const std::vector<Visit> visits = walk_tree(tree);
      size[1] += (std::ssize(visits) + 1) / 2;
      size[2] = greater<int64_t>(size[2], std::ranges::max(visits, {}, &Visit::depth).depth);
    }
    return size;
  });
}

// How many keys each table of statistics has.
std::vector<size_t> statistic_keys(Booster& booster) {
  return from_model(booster, [](const Model& model) {
    std::vector<size_t> counts;
    for (const Derivation& each : model.derivations) {
      if (const auto* table = std::get_if<StatisticTable>(&each.rule))
        counts.push_back(table->keys.size());
    }
    return counts;
  });
}

nb::dict nodes_of(Booster& booster) {
  NodeTable table = from_model(booster, node_table);
  nb::dict columns;
  columns["tree"] = to_numpy(std::move(table.tree));
  columns["target"] = to_numpy(std::move(table.target));
  columns["node"] = to_numpy(std::move(table.node));
  columns["column"] = to_numpy(std::move(table.column));
  columns["split"] = to_numpy(std::move(table.split));
  columns["yes"] = to_numpy(std::move(table.yes));
  columns["no"] = to_numpy(std::move(table.no));
  columns["missing"] = to_numpy(std::move(table.missing));
  columns["gain"] = to_numpy(std::move(table.gain));
  columns["cover"] = to_numpy(std::move(table.cover));
  columns["categories"] = table.categories;
  return columns;
}

Prediction on_host(Prediction prediction) {
  prediction.values = prediction.values.on(host_memory());
  return prediction;
}

nb::object predict_matrix(Booster& booster, Matrix& matrix, const PredictOptions& options,
                          const Environment& environment) {
  return to_array(
      without_gil([&] { return on_host(booster.predict(matrix, options, environment)); }));
}

nb::object predict_table(Booster& booster, const Table& table, const Table* base_margin,
                         const PredictOptions& options, const Environment& environment) {
  return to_array(without_gil([&] {
    const Prediction prediction = booster.predict(table, base_margin, options, environment);
    return device_of(table).is_cuda() ? prediction : on_host(prediction);
  }));
}

std::vector<double> offsets_of(Booster& booster, Predicted kind, bool has_base_margins) {
  return from_model(
      booster, [&](const Model& model) { return offsets_left_out(model, kind, has_base_margins); });
}

}  // namespace

void bind_booster(nb::module_& module) {
  nb::enum_<Predicted>(module, "Predicted")
      .value("VALUES", Predicted::kValues)
      .value("MARGINS", Predicted::kMargins)
      .value("LEAVES", Predicted::kLeaves)
      .value("PROBABILITIES", Predicted::kProbabilities)
      .value("CLASSES", Predicted::kClasses);
  nb::class_<PredictOptions>(module, "PredictOptions")
      .def(nb::init<Predicted, int32_t, int32_t, bool, bool, bool, bool>());

  const nb::call_guard<NativeCall> native;
  nb::class_<Booster>(module, "Booster")
      .def(nb::init<>())
      .def("copy", &Booster::copy, native)
      .def("slice", &Booster::slice, native)
      .def("reset", &Booster::reset, native)
      .def(
          "set_params",
          [](Booster& self, const std::vector<Setting>& all, bool replaces_metrics) {
            self.set_params(all, replaces_metrics);
          },
          native)
      .def(
          "max_bin", [](Booster& self) { return RoundPlan(self.params()).max_bin; }, native)
      .def(
          "cuda_ordinal", [](Booster& self) { return self.params().device.cuda_ordinal; }, native)
      .def(
          "default_metric",
          [](Booster& self) { return make_objective(self.params())->default_metric(); }, native)
      .def("objective_settings",
           [](Booster& self) {
             return from_model(self, [](const Model& model) {
               std::map<std::string, std::string> settings = model.objective_params;
               settings["objective"] = model.objective;
               return settings;
             });
           })
      .def("save_config", &Booster::save_config, native)
      .def("load_config", &Booster::load_config, native)
      .def("model_bytes", &model_bytes)
      .def("load_bytes", &load_bytes)
      .def("load_lightgbm", &load_lightgbm, "text"_a, "names"_a, "category_columns"_a.none())
      .def("load_catboost", &load_catboost)
      .def("save_file", &Booster::save_model, native)
      .def("load_file", &load_file, native)
      .def("take_shape_of", &Booster::take_shape_of, native)
      .def("update", &Booster::update, native)
      .def("boost", &Booster::boost, native)
      .def("predict_matrix", &predict_matrix)
      .def("predict_table", &predict_table, "table"_a, "base_margin"_a.none(), "options"_a,
           "environment"_a)
      .def("rounds", &Booster::rounds, native)
      .def("info", &Booster::info, native)
      .def("set_feature_names", &Booster::set_feature_names, native)
      .def("set_feature_types", &Booster::set_feature_types, native)
      .def("attributes",
           [](Booster& self) {
             return from_model(self, [](const Model& model) { return model.attributes; });
           })
      .def("attribute", &attribute)
      .def("set_attribute", &Booster::set_attribute, "name"_a, "value"_a.none(), native)
      .def("set_missing", &Booster::set_missing, native)
      .def("offsets", &offsets_of)
      .def("dump", &dump)
      .def("importances", &importances)
      .def("shown_names", &shown_names<false>)
      .def("split_names", &shown_names<true>)
      .def("statistic_keys", &statistic_keys)
      .def("forest_size", &forest_size)
      .def("nodes", &nodes_of);
}

}  // namespace hornbeam
