#include "compute/device_link.h"

#include <cstdlib>
#include <set>

#include "base/caller.h"
#include "base/error.h"

namespace hornbeam {

std::unique_ptr<DeviceLink> connect_if_possible(Communicator& group,
                                                std::unique_ptr<DeviceLink> link) {
  const char* setting = std::getenv("HORNBEAM_NCCL");
  const std::string wish = setting == nullptr ? "" : setting;
  if (!wish.empty() && wish != "never" && wish != "always") {
    throw InputError("HORNBEAM_NCCL must be never or always, not '", wish, "'");
  }
  const bool demanded = link && wish == "always";
  if (group.size() == 1 && !demanded) return nullptr;

  constexpr DeviceLink::Identity kNone{};
  const DeviceLink::Identity mine = link && wish != "never" ? link->identity() : kNone;
  const auto all = group.gather<DeviceLink::Identity>({&mine, 1});
  const std::set<DeviceLink::Identity> distinct(all.begin(), all.end());
  if (distinct.size() < all.size() || distinct.contains(kNone)) {
    if (demanded) throw DeviceError("NCCL needs a GPU of its own for every worker");
    return nullptr;
  }
  std::string obstacle = link->obstacle();
  if (!group.any(!obstacle.empty())) {
    link->connect(group);
    return link;
  }
  if (obstacle.empty()) obstacle = "another worker cannot load NCCL";
  if (demanded) throw DeviceError(obstacle);
  warn(obstacle + ", so histograms go through the host");
  return nullptr;
}

}  // namespace hornbeam
