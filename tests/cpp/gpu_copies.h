#pragma once

#include <cstddef>
#include <memory>

// For tests of the public API, whose names clash with those of the engine's headers.
std::shared_ptr<const void> copy_to_gpu(const void* values, std::size_t bytes);
void copy_from_gpu(void* to, const void* from, std::size_t bytes);
