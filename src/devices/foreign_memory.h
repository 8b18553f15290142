#pragma once

#include "base/memory.h"

namespace hornbeam {

// The memory of the GPU on which another library's array lies. Waits for that library's work.
Memory& memory_of_foreign_array(const void* address);

// Makes it safe to free a GPU array that another library was lent, and may still have work queued
// on.
void wait_for_borrowers(const void* address) noexcept;

}  // namespace hornbeam
