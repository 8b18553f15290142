#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

#include "comm/communicator.h"

namespace hornbeam {

// A way for the GPUs of a group to add up arrays without the host.
class DeviceLink {
 public:
  using Identity = std::array<uint64_t, 2>;

  virtual ~DeviceLink() = default;

  // Differs between any two GPUs, on any machines.
  virtual Identity identity() const = 0;

  // Why the link cannot be used here; empty if it can.
  virtual std::string obstacle() const = 0;

  // Both are collective. The arrays lie on the GPU, and are summed in place.
  virtual void connect(Communicator& group) = 0;
  virtual void sum(Communicator& group, std::span<const std::span<int64_t>> arrays) = 0;
};

// Collective. The connected link if every rank has one to a GPU of its own, otherwise null.
// HORNBEAM_NCCL=never refuses all links, and =always demands one, even in a group of one.
std::unique_ptr<DeviceLink> connect_if_possible(Communicator& group,
                                                std::unique_ptr<DeviceLink> link);

}  // namespace hornbeam
