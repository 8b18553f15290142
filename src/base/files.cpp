#include "base/files.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <tuple>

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
  OpenFile(const fs::path& path, int flags, mode_t mode = 0)
      : descriptor_(checked([&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); })) {}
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

 private:
  int descriptor_;
};

template <class Work>
void while_writing(const std::string& name, const Work& work) {
  try {
    work();
  } catch (const std::system_error& error) {
    throw FileError("cannot write ", name, ": ", error.code().message());
  }
}

// Unlike fs::canonical, follows a link to a file that does not exist yet.
fs::path behind_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return fs::absolute(path);
}

// Gives a private file the group, access control list, mode and owner of `original`, in an order
// that never admits anyone else.
void copy_permissions(const fs::path& original, int descriptor) {
  constexpr const char* kAccessList = "system.posix_acl_access";
  struct stat old{};
  struct stat now{};
  checked([&] { return ::stat(original.c_str(), &old); });
  checked([&] { return ::fstat(descriptor, &now); });
  const bool keeps_group = now.st_gid == old.st_gid || ::fchown(descriptor, -1, old.st_gid) == 0;

  std::string list(XATTR_SIZE_MAX, '\0');
  const ssize_t size = ::getxattr(original.c_str(), kAccessList, list.data(), list.size());
  if (keeps_group && size > 0) {
    checked([&] { return ::fsetxattr(descriptor, kAccessList, list.data(), size, 0); });
  } else {
    ::fremovexattr(descriptor, kAccessList);  // the folder may have handed one down
  }

  mode_t mode = old.st_mode & ACCESSPERMS;
  // Another group gets only what everyone had.
  if (!keeps_group) mode &= ~S_IRWXG | (mode << 3);
  // File systems that give all files one mode refuse the call.
  if (mode != (now.st_mode & ACCESSPERMS)) checked([&] { return ::fchmod(descriptor, mode); });
  std::ignore = ::fchown(descriptor, old.st_uid, -1);  // only root may give a file away
}

}  // namespace

std::string read_file(const fs::path& path) {
  try {
    return OpenFile(path, O_RDONLY).read_all();
  } catch (const std::system_error& error) {
    throw FileError("cannot read ", path.string(), ": ", error.code().message());
  }
}

class FileReplacement::Draft {
 public:
  explicit Draft(const fs::path& path) {
    const fs::file_status old = fs::status(path);
    if (fs::exists(old) && !fs::is_regular_file(old)) {
      // A pipe or a device has no content to lose, and a rename would put a file in its place.
      file_ = std::make_unique<OpenFile>(path, O_WRONLY);
      return;
    }
    target_ = behind_links(path);
    // A rename would pay no heed to a file being read-only.
    if (fs::exists(old)) checked([&] { return ::access(target_.c_str(), W_OK); });
    temporary_ =
        target_.parent_path() / join_text(".hornbeam-", ::getpid(), "-", std::random_device()());
    file_ = std::make_unique<OpenFile>(temporary_, O_WRONLY | O_CREAT | O_EXCL,
                                       fs::exists(old) ? 0600 : 0666);
  }
  ~Draft() {
    if (!temporary_.empty()) ::unlink(temporary_.c_str());
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  int descriptor() const { return file_->descriptor(); }

  void commit() {
    if (temporary_.empty()) return;
    if (fs::exists(target_)) copy_permissions(target_, descriptor());
    checked([&] { return ::fsync(descriptor()); });
    fs::rename(temporary_, target_);
    temporary_.clear();
  }

 private:
  fs::path target_;
  fs::path temporary_;
  std::unique_ptr<OpenFile> file_;
};

FileReplacement::FileReplacement(const fs::path& path) : name_(path.string()) {
  while_writing(name_, [&] { draft_ = std::make_unique<Draft>(path); });
}

FileReplacement::~FileReplacement() = default;

int FileReplacement::descriptor() const { return draft_->descriptor(); }

void FileReplacement::commit() {
  while_writing(name_, [&] { draft_->commit(); });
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
  FileReplacement file(path);
  while_writing(path.string(), [&] { write(file.descriptor()); });
  file.commit();
}

}  // namespace hornbeam
