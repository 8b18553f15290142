// Tests that need signals, modes or links.
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "../model_samples.h"
#include "../stored_pages.h"
#include "base/files.h"

namespace hornbeam {
namespace {

namespace fs = std::filesystem;

class PosixFiles : public testing::Test {
 protected:
  PosixFiles() { fs::create_directory(folder); }
  ~PosixFiles() override { fs::remove_all(folder); }
  const fs::path folder = fs::path(testing::TempDir()) / join_text("hornbeam-posix-", getpid());
};

TEST_F(PosixFiles, ReplacingKeepsLinksAndPermissions) {
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  replace_file(folder / "m.json", "old");
  fs::permissions(folder / "m.json", kPrivate);
  fs::create_symlink("m.json", folder / "latest.json");
  replace_file(folder / "latest.json", "new");
  EXPECT_EQ(read_file(folder / "m.json"), "new");
  EXPECT_EQ(fs::status(folder / "m.json").permissions(), kPrivate);
}

TEST_F(PosixFiles, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const fs::path path = folder / "m.ubj";
  replace_file(path, "old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const auto refusal = refuses<FileError>([&] { replace_file(path, std::string(1000, 'x')); },
                                          {"m.ubj", "too large"});
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(refusal);
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
}

TEST_F(StoredPages, AFileThatIsCutShortWhileItIsReadRaisesNoSignal) {
  dense[8] = 2;
  const StoredPage page = store();
  const BinnedMatrix matrix = map_codes(file, binning, {&page, 1});
  const volatile uint8_t* code = matrix.pages[0].dense.data() + 8;
  const auto read = [&](size_t /*number*/) {
    EXPECT_EQ(*code, 2);
    ASSERT_EQ(ftruncate(on_disk.descriptor(), 0), 0);
    Threads(2).run(2, [&](int64_t, int) { EXPECT_EQ(*code, 0); });
  };
  EXPECT_THROW(matrix.for_each_page(binning->all_parts(), read), FileError);
  EXPECT_THROW(end_step(), FileError);
}

TEST_F(StoredPages, FaultsInOtherMappingsStillRaiseTheirSignal) {
  open(store());
  void* other = mmap(nullptr, 1, PROT_READ, MAP_SHARED, on_disk.descriptor(), 1 << 20);
  EXPECT_EXIT(static_cast<void>(*static_cast<volatile char*>(other)),
              testing::KilledBySignal(SIGBUS), "");
  munmap(other, 1);
}

}  // namespace
}  // namespace hornbeam
