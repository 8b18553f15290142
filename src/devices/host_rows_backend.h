#pragma once

#include <memory>

#include "compute/backend.h"

namespace hornbeam {

// Grows trees on a GPU and does all else on the CPU, so that what is kept for each row lies on the
// host, from where it can be paged to the disk.
std::unique_ptr<Backend> make_host_rows_backend(Device gpu, int threads);

}  // namespace hornbeam
