#include "base/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "base/caller.h"
#include "base/error.h"

namespace hornbeam {
namespace {

namespace fs = std::filesystem;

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

class OpenFile {
 public:
  OpenFile(const fs::path& path, int flags)
      : descriptor_(checked([&] { return ::open(path.c_str(), flags | O_CLOEXEC, 0666); })) {}
  ~OpenFile() { ::close(descriptor_); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  std::string read_all() const {
    std::string content;
    struct stat status{};
    if (::fstat(descriptor_, &status) == 0) content.reserve(status.st_size);
    std::string block(size_t{1} << 16, '\0');
    while (const auto count =
               checked([&] { return ::read(descriptor_, block.data(), block.size()); })) {
      content.append(block, 0, count);
      poll_interrupt();
    }
    return content;
  }

  int descriptor() const { return descriptor_; }

  void flush_to_disk() const {
    checked([&] { return ::fsync(descriptor_); });
  }

 private:
  int descriptor_;
};

void write_then_rename(const fs::path& target, const fs::file_status& old,
                       const std::function<void(int)>& write) {
  // A rename would pay no heed to a file being read-only.
  if (fs::exists(old)) checked([&] { return ::access(target.c_str(), W_OK); });
  const fs::path temporary =
      target.parent_path() / join_text(".hornbeam-", ::getpid(), "-", std::random_device()());
  const OpenFile file(temporary, O_WRONLY | O_CREAT | O_EXCL);
  try {
    if (fs::exists(old)) fs::permissions(temporary, old.permissions());
    write(file.descriptor());
    file.flush_to_disk();
    fs::rename(temporary, target);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

std::string read_file(const fs::path& path) {
  try {
    return OpenFile(path, O_RDONLY).read_all();
  } catch (const std::system_error& error) {
    throw FileError("cannot read ", path.string(), ": ", error.code().message());
  }
}

void replace_file(const fs::path& path, std::string_view content) {
  replace_file(path, [&](int descriptor) {
    while (!content.empty()) {
      content.remove_prefix(
          checked([&] { return ::write(descriptor, content.data(), content.size()); }));
    }
  });
}

void replace_file(const fs::path& path, const std::function<void(int)>& write) {
  try {
    const fs::file_status old = fs::status(path);
    if (fs::exists(old) && !fs::is_regular_file(old)) {
      // A pipe or a device has no content to lose, and a rename would put a file in its place.
      write(OpenFile(path, O_WRONLY).descriptor());
    } else {
      write_then_rename(fs::weakly_canonical(path), old, write);
    }
  } catch (const std::system_error& error) {
    throw FileError("cannot write ", path.string(), ": ", error.code().message());
  }
}

}  // namespace hornbeam
