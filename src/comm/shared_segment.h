#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/os.h"
#include "comm/exchange.h"

namespace hornbeam {

// Shared memory in which the ranks of one machine read each other's outboxes. Only processes of the
// same user can attach to it, and it ends with the last of them.
class SharedSegment : public std::enable_shared_from_this<SharedSegment> {
 public:
  // Called some times a second while a rank waits. It throws if another rank has failed, and
  // returns one that has said it will take no more steps, if there is any.
  using Watch = std::function<std::optional<int>()>;

  // Both are null where the system does not allow it. `token` must be one that no other segment has
  // had: on another machine, it is why `path` leads nowhere.
  static std::shared_ptr<SharedSegment> create(int ranks, const std::string& token);
  static std::shared_ptr<SharedSegment> attach(int ranks, const std::string& token,
                                               const std::string& path);

  SharedSegment(const SharedSegment&) = delete;
  SharedSegment& operator=(const SharedSegment&) = delete;

  // By which others can attach, until the descriptor is closed. The memory stays mapped after that.
  std::string path() const { return memory_->path(); }
  void close_descriptor() { memory_->close_path(); }

  std::unique_ptr<Exchange> exchange_for(int rank, Watch watch);

 private:
  class RankExchange;

  SharedSegment(int ranks, std::unique_ptr<os::SharedMemory> memory)
      : ranks_(ranks), memory_(std::move(memory)) {}
  static std::shared_ptr<SharedSegment> over(int ranks, std::unique_ptr<os::SharedMemory> memory);

  int ranks_;
  std::unique_ptr<os::SharedMemory> memory_;
};

}  // namespace hornbeam
