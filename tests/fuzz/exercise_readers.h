#pragma once

#include <stdexcept>
#include <string_view>

#include "base/caller.h"
#include "base/checksum.h"
#include "base/error.h"
#include "model/compact_file.h"
#include "model/dump.h"
#include "model/edits.h"
#include "model/importance.h"
#include "model/model_file.h"
#include "model/model_params.h"
#include "model/node_table.h"
#include "model/schema_match.h"
#include "model/tree_columns.h"
#include "params/settings.h"

namespace hornbeam {

// A model that was accepted must be safe to use, and must survive being saved.
inline void exercise_model(const Model& model) {
  for (const char* format : {"text", "json", "dot"}) dump_trees(model, model.schema, format, true);
  column_importances(model, "gain");
  node_table(model);
  if (model.rounds() > 0) slice_rounds(model, 0, model.rounds(), 2);
  if (model.schema.columns < 1000) {
    SchemaMatch match = match_schema(schema_in_use(model), model.schema);
    match.columns = ColumnsInUse(model).index_of;
    match.known_codes.resize(model.tree_columns());
    for (const Tree& tree : model.trees) tree_for_data(tree, match);
  }
  for (const ModelFormat format :
       {ModelFormat::kJson, ModelFormat::kUbjson, ModelFormat::kCompact}) {
    const std::string saved = write_model(model, format);
    if (write_model(read_model(saved), format) != saved) {
      throw std::logic_error("a saved model changed when it was loaded and saved again");
    }
  }
}

// So that a change to a compact file gets past its checksum. Other files stay as they are.
inline std::string with_right_checksum(std::string bytes) {
  if (!is_compact_file(bytes)) return bytes;
  bytes.resize(bytes.size() - sizeof(uint64_t));
  const uint64_t sum = checksum(std::as_bytes(std::span(bytes)));
  return bytes.append(reinterpret_cast<const char*>(&sum), sizeof sum);
}

// Gives the bytes to each reader, which must take them or throw an InputError. Throws if anything
// else happens. Returns whether they were a model.
inline bool exercise_readers(std::string_view bytes) {
  const Caller quiet{.warn = [](const std::string&) {}};
  const CallerScope scope(quiet);
  const auto accepts = [](const auto& read) {
    try {
      read();
      return true;
    } catch (const InputError&) {
      return false;
    }
  };
  Params params;
  if (accepts([&] { load_config(bytes, params); })) load_config(save_config(params, {}), params);
  const size_t equals = bytes.find('=');
  accepts([&] {
    set_param(params, std::string(bytes.substr(0, equals).substr(0, 40)),
              std::string(bytes.substr(equals + 1)));
  });
  Model model;
  const bool is_model = accepts([&] { model = read_model(bytes); });
  if (is_model) exercise_model(model);
  return is_model;
}

}  // namespace hornbeam
