#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "comm/exchange.h"

namespace hornbeam {

// Memory in which the ranks of one machine read each other's outboxes. It has no name in any file
// system, only processes of the same user can enter it, and it ends with the last of them.
class SharedRoom : public std::enable_shared_from_this<SharedRoom> {
 public:
  // Called some times a second while a rank waits. It throws if another rank has failed, and
  // returns one that has said it will take no more steps, if there is any.
  using Watch = std::function<std::optional<int>()>;

  // Both are null where the system does not allow it. `token` must be one that no other room has
  // had: on another machine, it is why `place` leads nowhere.
  static std::shared_ptr<SharedRoom> create(int ranks, const std::string& token);
  static std::shared_ptr<SharedRoom> enter(int ranks, const std::string& token,
                                           const std::string& place);

  SharedRoom(const SharedRoom&) = delete;
  SharedRoom& operator=(const SharedRoom&) = delete;
  ~SharedRoom();

  // Where others can enter, until the door is closed.
  std::string place() const;
  void close_door();

  std::unique_ptr<Exchange> exchange_for(int rank, Watch watch);

 private:
  class Seat;

  SharedRoom(int ranks, int descriptor);

  int ranks_;
  int descriptor_;
  size_t bytes_;
  std::byte* memory_;
};

}  // namespace hornbeam
