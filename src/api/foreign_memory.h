#pragma once

#include "base/memory.h"

namespace hornbeam {

// The memory of the GPU on which another library's array lies. Waits for that library's work.
Memory& memory_of_foreign_array(const void* address);

}  // namespace hornbeam
