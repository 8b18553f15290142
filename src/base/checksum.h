#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hornbeam {

// XXH64 with a seed of 0. Saved files depend on it.
std::uint64_t checksum(std::span<const std::byte> bytes);

}  // namespace hornbeam
