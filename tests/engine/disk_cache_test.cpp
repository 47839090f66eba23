#include "device/disk_cache.h"

#include <atomic>

#include <gtest/gtest.h>

#include "os/files.h"
#include "support/parallel.h"

namespace anygpu::testing {
namespace {

namespace fs = std::filesystem;

class Cache : public ::testing::Test {
 protected:
  static constexpr int64_t kLimit = 200'000;

  os::ScopedRemoval folder_{os::temporary_sibling(fs::temp_directory_path() / "anygpu-cache")};
  DiskCache cache_{folder_.path(), "scope", kLimit};
};

TEST_F(Cache, StaysWithinItsLimitAndKeepsWhatIsUsed) {
  const std::string content(10'000, 'x');
  cache_.store("used", content);
  for (int i = 0; i < 100; ++i) {
    cache_.store(std::to_string(i), content);
    uintmax_t bytes = 0;
    for (const auto& file : fs::directory_iterator(folder_.path())) {
      bytes += file.file_size();
      // Some file systems' clocks are too coarse to tell the files apart.
      fs::last_write_time(file, fs::last_write_time(file) - std::chrono::minutes(1));
    }
    ASSERT_LE(bytes, kLimit);
    ASSERT_EQ(cache_.find("used"), content);
  }
  EXPECT_EQ(cache_.find("99"), content);
  EXPECT_FALSE(cache_.find("0"));
}

TEST_F(Cache, SharersSeeWholeEntriesOrNone) {
  std::atomic<int> found = 0;
  parallel_for(400, 4, [&](size_t index) {
    const std::string key = std::to_string(index % 40);
    const std::string content(5000, static_cast<char>(index % 40));
    cache_.store(key, content);
    const std::optional<std::string> entry = cache_.find(key);
    if (!entry) return;
    ++found;
    EXPECT_EQ(entry, content);
  });
  EXPECT_GT(found, 100);
}

#ifndef _WIN32
TEST_F(Cache, AFolderThatOthersCanWriteIsNotUsed) {
  cache_.store("key", "content");
  EXPECT_EQ(fs::status(folder_.path()).permissions(), fs::perms::owner_all);
  EXPECT_TRUE(cache_.find("key"));
  fs::permissions(folder_.path(), fs::perms::all);
  EXPECT_FALSE(cache_.find("key"));
  EXPECT_FALSE(cache_.can_store());
}
#endif

}  // namespace
}  // namespace anygpu::testing
