#include "base/files.h"

#include <random>

#include "base/caller.h"
#include "base/os.h"

namespace hornbeam {
namespace {

namespace fs = std::filesystem;

// Unlike fs::canonical, follows a link to a file that does not exist yet.
fs::path behind_links(fs::path path) {
  while (fs::is_symlink(path)) path = path.parent_path() / fs::read_symlink(path);
  return fs::absolute(path);
}

}  // namespace

std::string text_of(const fs::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

fs::path path_of(std::string_view text) { return std::u8string(text.begin(), text.end()); }

std::string read_file(const fs::path& path) {
  return trying_to("read", text_of(path), [&] {
    const os::File file = os::open_to_read(path);
    std::string content;
    std::error_code has_no_size;
    if (const auto size = fs::file_size(path, has_no_size); !has_no_size) content.reserve(size);
    std::string block(size_t{1} << 16, '\0');
    while (const int64_t count = os::read(file.descriptor(), block.data(), std::ssize(block))) {
      content.append(block, 0, count);
      poll_interrupt();
    }
    return content;
  });
}

class FileReplacement::Draft {
 public:
  explicit Draft(const fs::path& path) {
    const fs::file_status old = fs::status(path);
    if (fs::exists(old) && !fs::is_regular_file(old)) {
      // A pipe or a device has no content to lose, and a rename would put a file in its place.
      file_ = os::open_to_write(path);
      return;
    }
    target_ = behind_links(path);
    temporary_ = target_.parent_path() /
                 join_text(".hornbeam-", os::process_id(), "-", std::random_device()());
    file_ = os::create_draft(temporary_, target_);
  }
  ~Draft() {
    file_ = os::File();
    std::error_code ignored;
    if (!temporary_.empty()) fs::remove(temporary_, ignored);
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  int descriptor() const { return file_.descriptor(); }

  void commit() {
    if (temporary_.empty()) return;
    os::commit_draft(descriptor(), temporary_, target_);
    temporary_.clear();
  }

 private:
  fs::path target_;
  fs::path temporary_;
  os::File file_;
};

FileReplacement::FileReplacement(const fs::path& path) : name_(text_of(path)) {
  trying_to("write", name_, [&] { draft_ = std::make_unique<Draft>(path); });
}

FileReplacement::~FileReplacement() = default;

int FileReplacement::descriptor() const { return draft_->descriptor(); }

void FileReplacement::commit() {
  trying_to("write", name_, [&] { draft_->commit(); });
}

void replace_file(const fs::path& path, std::string_view content) {
  replace_file(path, [&](int descriptor) {
    while (!content.empty()) {
      content.remove_prefix(os::write(descriptor, content.data(), std::ssize(content)));
    }
  });
}

void replace_file(const fs::path& path, const std::function<void(int)>& write) {
  FileReplacement file(path);
  trying_to("write", text_of(path), [&] { write(file.descriptor()); });
  file.commit();
}

}  // namespace hornbeam
