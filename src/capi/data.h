#pragma once

#include <hornbeam/hornbeam.h>

#include <map>
#include <memory>
#include <string>

#include "matrix/matrix.h"

struct hornbeam_data {
  // Of a view.
  hornbeam::Table features;
  std::map<std::string, hornbeam::Table> fields;
  float missing = hornbeam::missing_value();

  // Of stored data.
  std::shared_ptr<hornbeam::Matrix> stored;
  hornbeam::Environment environment;
  bool has_own_bins = false;  // binned, but not by a reference

  hornbeam::FieldTables field_tables() const;

  // The stored matrix, or a copy of the view.
  std::shared_ptr<hornbeam::Matrix> matrix(int threads) const;

  // Where results for this data go.
  hornbeam::Memory& home() const { return features.memory(); }
};

namespace hornbeam::capi {

const hornbeam_data& required_view(const hornbeam_data* data, const char* name);

}  // namespace hornbeam::capi
