#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <system_error>

#include "base/caller.h"
#include "base/os.h"

// Between posix.cpp and the files for Linux and macOS.
namespace hornbeam::os {

// Returns the result of a system call that succeeded.
template <class Call>
auto checked(const Call& call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) throw std::system_error(errno, std::generic_category());
    poll_interrupt();
  }
}

// Gives a file the access control list of `original`, or none if it could not be given its group.
void copy_access_list(const std::filesystem::path& original, int descriptor, bool keeps_group);

int64_t change_time_of(const struct stat& status);

// Whether a SIGBUS may be about a page that a file could not supply.
bool is_lost_page(const siginfo_t& cause);

// The range, begun at the start of its first page.
MappedRange from_page_start(MappedRange range);

// A shared memory object, mapped whole. data() is null if that failed.
class MappedSharedMemory : public SharedMemory {
 public:
  MappedSharedMemory(int descriptor, size_t bytes);
  ~MappedSharedMemory() override;
  MappedSharedMemory(const MappedSharedMemory&) = delete;
  MappedSharedMemory& operator=(const MappedSharedMemory&) = delete;

  std::byte* data() const override { return data_; }

 private:
  std::byte* data_;
  size_t bytes_;
};

}  // namespace hornbeam::os
