#include <cstring>
#include <map>

#include <fmt/core.h>

#include "data/databases/backends.h"
#include "samples.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

using Names = std::vector<std::string>;

class Lmdb : public FolderTest {
 protected:
  fs::path database() const { return folder() / "db"; }

  static std::string value_of(int index) { return fmt::format("{:>5000}", index); }

  void make(int count) const {
    const auto writer = create_lmdb(database());
    for (int index = 0; index < count; ++index) {
      writer->put(fmt::format("{:08}", index), value_of(index));
    }
    writer->commit();
  }

  int count_entries() const {
    int count = 0;
    for (const auto reader = read_lmdb(database()); reader->skip();) ++count;
    return count;
  }

  void open() const { read_lmdb(database()); }
};

TEST_F(Lmdb, ReadsInKeyOrderAndRewinds) {
  const auto writer = create_lmdb(database() / "");
  writer->put("b", "2");
  writer->put("a", "1");
  writer->commit();

  const auto reader = read_lmdb(database());
  EXPECT_EQ(count_entries(), 2);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(reader->next().value().key, "a");
    EXPECT_EQ(reader->next().value().value, "2");
    EXPECT_FALSE(reader->next());
    reader->rewind();
  }
}

TEST_F(Lmdb, HoldsMoreThanItsWriterKeepsInMemory) {
  constexpr int kCount = 6000;
  make(kCount);
  const auto reader = read_lmdb(database());
  for (int index = 0; index < kCount; ++index) {
    ASSERT_EQ(reader->next().value().value, value_of(index));
  }
  EXPECT_FALSE(reader->next());
}

TEST_F(Lmdb, ReadsADeepTreeThatWasFilledOutOfOrder) {
  constexpr int kCount = 3001;
  const auto key_of = [](int index) { return fmt::format("{:0300}", index); };
  const auto writer = create_lmdb(database());
  for (int step = 0; step < kCount; ++step) {
    const int index = step * 1009 % kCount;
    writer->put(key_of(index), std::string(3 * index, static_cast<char>(index)));
  }
  writer->commit();
  const auto reader = read_lmdb(database());
  for (int index = 0; index < kCount; ++index) {
    const Entry entry = reader->next().value();
    ASSERT_EQ(entry.key, key_of(index));
    ASSERT_EQ(entry.value, std::string(3 * index, static_cast<char>(index)));
  }
  EXPECT_FALSE(reader->skip());
}

TEST_F(Lmdb, MergesSortedRunsAndKeepsTheLastValueOfAKey) {
  std::map<std::string, char> expected;
  const auto writer = create_lmdb(database());
  for (int step = 0; step < 40; ++step) {
    const std::string key = std::to_string(step * 7 % 25);
    expected[key] = static_cast<char>(step);
    writer->put(key, std::string(1 << 20, expected[key]));
  }
  writer->commit();
  EXPECT_EQ(names_in("db"), Names({"data.mdb"}));
  const auto reader = read_lmdb(database());
  for (const auto& [key, filling] : expected) {
    const Entry entry = reader->next().value();
    ASSERT_EQ(entry.key, key);
    ASSERT_TRUE(entry.value == std::string(1 << 20, filling)) << key;
  }
  EXPECT_FALSE(reader->next());
}

// LMDB's library aborts at a branch with one child.
TEST_F(Lmdb, WritesWhatLmdb09Accepts) {
  for (int count = 0; count < 70; ++count) {
    const os::ScopedRemoval removal(database());
    const auto writer = create_lmdb(database());
    for (int i = 0; i < count; ++i) writer->put(fmt::format("{:0511}", i), std::string(1500, 'x'));
    writer->commit();
    ASSERT_EQ(count_entries(), count);
    const std::string file = os::read_file(database() / "data.mdb");
    const auto number_at = [&](size_t at) {
      uint16_t number = 0;
      std::memcpy(&number, &file[at], sizeof number);
      return number;
    };
    ASSERT_EQ(file.substr(16, 5), "\xde\xc0\xef\xbe\1");
    for (size_t page = 0; page < file.size(); page += 4096) {
      const bool is_branch = number_at(page + 10) == 1;
      const int children = (number_at(page + 12) - 16) / 2;
      ASSERT_TRUE(!is_branch || children >= 2) << count;
    }
  }
}

TEST_F(Lmdb, RefusesKeysThatLmdbCannotHold) {
  const auto writer = create_lmdb(database());
  EXPECT_TRUE(fails_with("has 512 bytes", [&] { writer->put(std::string(512, 'k'), "v"); }));
  EXPECT_TRUE(fails_with("has 0 bytes", [&] { writer->put("", "v"); }));
}

TEST_F(Lmdb, ReadsTheFormatOfLmdb10) {
  std::vector<std::pair<std::string, std::string>> entries;
  for (int i = 1; i <= 20; ++i) {
    entries.emplace_back(std::string(i, 'k'), fmt::format("<{:{}}>", i, 9 * i * i * i));
  }
  for (const size_t page_bytes : {512, 4096, 16384, 65536}) {
    write("db/data.mdb", lmdb_1_0_file(page_bytes, entries));
    const auto reader = read_lmdb(database());
    for (const auto& [key, value] : entries) {
      const Entry entry = reader->next().value();
      ASSERT_EQ(entry.key, key);
      ASSERT_EQ(entry.value, value);
    }
    EXPECT_FALSE(reader->next());
  }
}

TEST_F(Lmdb, NamesOtherVersionsAndEncryption) {
  const std::string file = lmdb_1_0_file(4096, {{"key", "value"}});
  write("db/data.mdb", std::string(file).replace(28, 1, "\2"));
  EXPECT_TRUE(fails_with("has the version 2", [&] { open(); }));
  write("db/data.mdb", std::string(file).replace(4096 + 53, 1, "\x20"));
  EXPECT_TRUE(fails_with("it is encrypted", [&] { open(); }));
}

TEST_F(Lmdb, RefusesDamagedPages) {
  make(100);
  std::string bytes = os::read_file(database() / "data.mdb");
  std::fill(bytes.begin() + std::ssize(bytes) / 2, bytes.end(), '\x7f');
  write("db/data.mdb", bytes);
  EXPECT_TRUE(fails_with("is damaged", [&] {
    for (const auto reader = read_lmdb(database()); reader->next();) {
    }
  }));
}

TEST_F(Lmdb, ReadersAreIndependentAndWriteNothing) {
  make(2);
  const auto first = read_lmdb(database());
  const auto second = read_lmdb(database());
  first->next();
  EXPECT_EQ(second->next().value().value, value_of(0));
  EXPECT_EQ(first->next().value().value, value_of(1));
  EXPECT_EQ(names_in("db"), Names({"data.mdb"}));
}

TEST_F(Lmdb, AnAbandonedWriterLeavesNothing) {
  {
    const auto writer = create_lmdb(database());
    writer->put("key", std::string(9 << 20, 'x'));
    EXPECT_FALSE(fs::exists(database()));
  }
  EXPECT_EQ(names_in(), Names());
}

TEST_F(Lmdb, NeverOverwrites) {
  const auto late = create_lmdb(database());
  make(3);
  EXPECT_TRUE(fails_with("already exists", [&] { late->commit(); }));
  EXPECT_TRUE(fails_with("already exists", [&] { make(1); }));
  EXPECT_EQ(count_entries(), 3);
}

TEST_F(Lmdb, ExplainsWhatIsNoDatabase) {
  EXPECT_TRUE(fails_with("does not exist", [&] { open(); }));
  write("db/CURRENT", "MANIFEST-000002");
  EXPECT_TRUE(fails_with("holds data.mdb", [&] { open(); }));
  write("db/data.mdb", "");
  EXPECT_TRUE(fails_with("is empty", [&] { open(); }));
  write("db/data.mdb", std::string(1 << 16, 'x'));
  EXPECT_TRUE(fails_with("not an LMDB file", [&] { open(); }));
}

TEST_F(Lmdb, RefusesATruncatedFile) {
  make(100);
  fs::resize_file(database() / "data.mdb", 100000);
  EXPECT_TRUE(fails_with("cut short", [&] { open(); }));
}

}  // namespace
}  // namespace anygpu::data
