// What every system's file must do. Tests that need one system's calls are in the folder os.
#include "base/os.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <thread>

#include "base/files.h"

namespace hornbeam {
namespace {

namespace fs = std::filesystem;

std::string unused_name() { return join_text("hornbeam-", std::random_device()()); }

class OsTest : public testing::Test {
 protected:
  OsTest() { fs::create_directory(folder); }
  ~OsTest() override { fs::remove_all(folder); }
  const fs::path folder = fs::path(testing::TempDir()) / path_of(unused_name() + "-größe-树");
};

TEST_F(OsTest, FilesKeepEveryByteUnderAnyName) {
  const std::string content("a\r\nb\n\x1a\0\xff", 8);
  replace_file(folder / path_of("树"), "old");
  replace_file(folder / path_of("树"), content);
  EXPECT_EQ(read_file(folder / u8"树"), content);
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
  try {
    read_file(folder / "absent");
    ADD_FAILURE();
  } catch (const FileError& error) {
    EXPECT_NE(std::strstr(error.what(), "-größe-树"), nullptr) << error.what();
  }
}

TEST_F(OsTest, AnAbandonedDraftLeavesTheOldFileAndNothingElse) {
  replace_file(folder / "file", "old");
  {
    const FileReplacement draft(folder / "file");
    EXPECT_EQ(os::write(draft.descriptor(), "new", 3), 3);
  }
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
  EXPECT_THROW(replace_file(folder, "new"), FileError);
}

TEST_F(OsTest, AMappingOutlivesItsPrivateFileAndKeepsDroppedPages) {
  constexpr int64_t kBytes = 1 << 20;
  std::byte* data = nullptr;
  {
    const os::File file = os::create_private_file(folder);
    os::reserve(file.descriptor(), kBytes);
    EXPECT_EQ(os::write_at(file.descriptor(), "x", 1, kBytes - 1), 1);
    char last[2] = {};
    EXPECT_EQ(os::read_at(file.descriptor(), last, 2, kBytes - 1), 1);
    EXPECT_EQ(os::read_at(file.descriptor(), last, 2, kBytes), 0);
    const os::FileStatus status = os::status_of(file.descriptor());
    EXPECT_EQ(status.bytes, kBytes);
    EXPECT_FALSE(status.is_read_only);
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    EXPECT_NEAR(status.change_time, now.count(), 600e9);
    data = os::map_file(file.descriptor(), kBytes, true);
  }
  std::fill_n(data, kBytes / 2, std::byte{7});
  os::drop_pages(data, kBytes);
  EXPECT_EQ(std::count(data, data + kBytes, std::byte{7}), kBytes / 2);
  EXPECT_EQ(data[kBytes - 1], std::byte{'x'});
  os::unmap_file(data, kBytes);
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST(SharedMemoryTest, AnAttachedViewSeesWritesAndIsWoken) {
  const std::string name = unused_name();
  const auto first = os::SharedMemory::create(name, 1 << 16);
  ASSERT_NE(first, nullptr);
  EXPECT_EQ(os::SharedMemory::attach(unused_name(), 1 << 16, first->path()), nullptr);
  const auto second = os::SharedMemory::attach(name, 1 << 16, first->path());
  ASSERT_NE(second, nullptr);
  first->close_path();
  const auto word = [](const auto& memory) -> auto& {
    return *reinterpret_cast<std::atomic<uint32_t>*>(memory->data());
  };
  EXPECT_EQ(word(second), 0);
  std::thread sleeper([&] {
    while (word(second) == 0) second->sleep(word(second), 0, std::chrono::minutes(10));
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  word(first) = 5;
  first->wake(word(first), 1);
  sleeper.join();
  EXPECT_EQ(word(second), 5);
}

TEST(MachineTest, HasCoresAndMemory) {
  EXPECT_GE(os::available_cores(), 1);
  EXPECT_LE(os::available_cores(), std::thread::hardware_concurrency());
  EXPECT_GT(os::available_bytes(), 1 << 20);
  EXPECT_GT(os::resident_file_meter()(), 0);
}

}  // namespace
}  // namespace hornbeam
