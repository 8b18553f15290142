#pragma once

#include <chrono>

#include "base/caller.h"
#include "booster/booster.h"

// What the source files of Booster share.
namespace hornbeam {

enum class Purpose : uint8_t { kRead, kChange };

// Holds the booster for one call. Waiting for it can be interrupted.
class Booster::Lock {
 public:
  Lock(Booster& booster, Purpose purpose)
      : booster_(booster), lock_(booster.mutex_, std::try_to_lock) {
    while (!lock_.owns_lock() && !lock_.try_lock_for(std::chrono::milliseconds(100))) {
      poll_interrupt();
    }
    if (purpose == Purpose::kChange && booster.open_calls_ > 0) {
      throw Error("a booster cannot be changed from within one of its own calls");
    }
    ++booster.open_calls_;
  }
  ~Lock() { --booster_.open_calls_; }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  bool is_nested() const { return booster_.open_calls_ > 1; }

 private:
  Booster& booster_;
  std::unique_lock<std::recursive_timed_mutex> lock_;
};

inline void require_columns(const Model& model) {
  if (model.schema.columns == 0) throw InputError("the booster has not been trained or loaded");
}

}  // namespace hornbeam
