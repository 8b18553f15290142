#pragma once

#include <memory>
#include <vector>

#include "comm/communicator.h"

namespace hornbeam {

// Communicators for `size` threads of this process, one each. Once one of them is destroyed, calls
// on the others throw instead of waiting for it.
std::vector<std::unique_ptr<Communicator>> make_thread_group(int size);

}  // namespace hornbeam
