#pragma once

#include <future>
#include <vector>

#include "comm/communicator.h"

namespace hornbeam {

// The results of task(communicator) on each of `size` in-process ranks.
template <class Task>
auto run_ranks(int size, const Task& task) {
  using Result = decltype(task(single_process()));
  std::vector<std::future<Result>> running;
  running.reserve(size);
  for (auto& rank : make_thread_group(size)) {
    running.push_back(std::async(
        std::launch::async, [&task](std::unique_ptr<Communicator> group) { return task(*group); },
        std::move(rank)));
  }
  std::vector<Result> results;
  results.reserve(size);
  for (auto& rank : running) results.push_back(rank.get());
  return results;
}

}  // namespace hornbeam
