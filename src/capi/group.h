#pragma once

#include <hornbeam/hornbeam.h>

#include <memory>

#include "comm/communicator.h"

namespace hornbeam::capi {

// A group whose messages the caller's functions carry.
std::shared_ptr<Communicator> group_from(const hornbeam_communicator& communicator);

// Each is null or from group_from.
bool is_same_group(const Communicator* first, const Communicator* second);

}  // namespace hornbeam::capi
