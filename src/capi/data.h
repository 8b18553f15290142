#pragma once

#include <hornbeam/hornbeam.h>

#include <map>
#include <memory>
#include <string>

#include "comm/communicator.h"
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

// A group whose messages the caller's functions carry.
std::shared_ptr<Communicator> group_from(const hornbeam_communicator& communicator);

// Each is null or from group_from.
bool is_same_group(const Communicator* first, const Communicator* second);

}  // namespace hornbeam::capi
