#include "base/threads.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <exception>
#include <memory>
#include <mutex>
#include <sstream>
#include <utility>
#include <vector>

#include "base/caller.h"
#include "base/os.h"

namespace hornbeam {
namespace {

constexpr int kMostThreads = 1024;

thread_local SpinTime spin_time_of_helpers = kUsualSpinTime;

// Helper threads that serve one calling thread at a time. A team is never destroyed.
class Team {
 public:
  explicit Team(int size) : size_(size) {}

  int size() const { return size_; }

  void run(int64_t tasks, const std::function<void(int64_t, int)>& task) {
    for (; helpers_ + 1 < lesser<int64_t>(size_, tasks); ++helpers_) {
      os::start_thread([this, worker = helpers_ + 1] { serve(worker); });
    }
    spin_time_.store(spin_time_of_helpers, std::memory_order_relaxed);
    task_ = &task;
    tasks_ = tasks;
    next_task_ = 0;
    open_ = true;
    ++loop_number_;
    notify(loop_opened_);
    work(0);
    // Helpers that have not arrived by now are not waited for.
    open_ = false;
    wait(helpers_left_, [&] { return inside_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  [[noreturn]] void serve(int worker) {
    for (uint64_t seen = 0;;) {
      wait(loop_opened_, [&] { return loop_number_ != seen; });
      seen = loop_number_;
      ++inside_;
      if (open_) work(worker);
      if (--inside_ == 0) notify(helpers_left_);
    }
  }

  void work(int worker) {
    try {
      for (int64_t index = next_task_++; index < tasks_; index = next_task_++) {
        poll_interrupt();
        (*task_)(index, worker);
      }
    } catch (...) {
      next_task_ = tasks_;
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  struct Signal {
    std::condition_variable changed;
    std::atomic<int> sleepers = 0;
  };

  template <class Condition>
  void wait(Signal& signal, const Condition& ready) {
    if (spin_until(ready, spin_time_.load(std::memory_order_relaxed))) return;
    std::unique_lock lock(mutex_);
    ++signal.sleepers;
    signal.changed.wait(lock, ready);
    --signal.sleepers;
  }

  void notify(Signal& signal) {
    if (signal.sleepers == 0) return;
    const std::lock_guard lock(mutex_);
    signal.changed.notify_all();
  }

  const std::function<void(int64_t, int)>* task_ = nullptr;
  int64_t tasks_ = 0;
  int size_;
  int helpers_ = 0;
  std::atomic<SpinTime> spin_time_ = kUsualSpinTime;
  alignas(64) std::atomic<int64_t> next_task_ = 0;
  alignas(64) std::atomic<uint64_t> loop_number_ = 0;
  std::atomic<bool> open_ = false;
  alignas(64) std::atomic<int> inside_ = 0;
  std::mutex mutex_;
  Signal loop_opened_;
  Signal helpers_left_;
  std::exception_ptr failure_;
};

class IdleTeams {
 public:
  // A forked child has none of its parent's threads, so it starts from an empty list.
  static IdleTeams& of_this_process() {
    static IdleTeams* teams = [] {
      os::around_fork(nullptr, nullptr, [] { teams = new IdleTeams; });
      return new IdleTeams;
    }();
    return *teams;
  }

  auto borrow(int size) {
    auto give_back = [this](Team* team) {
      const std::lock_guard lock(mutex_);
      teams_.push_back(team);
    };
    const std::lock_guard lock(mutex_);
    const auto idle = std::find_if(teams_.rbegin(), teams_.rend(),
                                   [&](const Team* team) { return team->size() == size; });
    Team* team = idle == teams_.rend() ? new Team(size) : *idle;
    std::erase(teams_, team);
    return std::unique_ptr<Team, decltype(give_back)>(team, give_back);
  }

 private:
  std::mutex mutex_;
  std::vector<Team*> teams_;
};

// Of a list, the first number is the outermost level's. OpenMP too ignores any other text.
int thread_count_in(const char* variable) {
  const char* text = std::getenv(variable);
  int count = 0;
  if (text != nullptr) std::istringstream(text) >> count;
  return count > 0 ? count : INT32_MAX;
}

}  // namespace

int default_threads() {
  // Read once, because another thread may be changing the environment.
  static const int limit =
      std::min(thread_count_in("OMP_NUM_THREADS"), thread_count_in("OMP_THREAD_LIMIT"));
  return std::min(os::available_cores(), limit);
}

SpinTimeScope::SpinTimeScope(SpinTime spin_time)
    : previous_(std::exchange(spin_time_of_helpers, spin_time)) {}

SpinTimeScope::~SpinTimeScope() { spin_time_of_helpers = previous_; }

Threads::Threads(int count) : count_(lesser(count > 0 ? count : default_threads(), kMostThreads)) {}

void Threads::run(int64_t tasks, const std::function<void(int64_t, int)>& task) const {
  if (count_ > 1 && tasks > 1) {
    IdleTeams::of_this_process().borrow(count_)->run(tasks, task);
    return;
  }
  for (int64_t index = 0; index < tasks; ++index) {
    poll_interrupt();
    task(index, 0);
  }
}

}  // namespace hornbeam
