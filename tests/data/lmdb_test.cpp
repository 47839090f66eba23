#include "data/lmdb.h"

#include <fmt/core.h>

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
    LmdbWriter writer(database());
    for (int index = 0; index < count; ++index) {
      writer.put(fmt::format("{:08}", index), value_of(index));
    }
    writer.commit();
  }

  void open() const { const LmdbReader reader(database()); }
};

TEST_F(Lmdb, ReadsInKeyOrderAndRewinds) {
  LmdbWriter writer(database() / "");
  writer.put("b", "2");
  writer.put("a", "1");
  writer.commit();

  LmdbReader reader(database());
  EXPECT_EQ(reader.size(), 2);
  for (int pass = 0; pass < 2; ++pass) {
    EXPECT_EQ(reader.next().value().key, "a");
    EXPECT_EQ(reader.next().value().value, "2");
    EXPECT_FALSE(reader.next());
    reader.rewind();
  }
}

TEST_F(Lmdb, GrowsBeyondItsFirstMap) {
  constexpr int kCount = 6000;
  make(kCount);
  LmdbReader reader(database());
  for (int index = 0; index < kCount; ++index) {
    ASSERT_EQ(reader.next().value().value, value_of(index));
  }
  EXPECT_FALSE(reader.next());
}

TEST_F(Lmdb, ReadsADeepTreeThatWasFilledOutOfOrder) {
  constexpr int kCount = 3001;
  const auto key_of = [](int index) { return fmt::format("{:0300}", index); };
  LmdbWriter writer(database());
  for (int step = 0; step < kCount; ++step) {
    const int index = step * 1009 % kCount;
    writer.put(key_of(index), std::string(3 * index, static_cast<char>(index)));
  }
  writer.commit();
  LmdbReader reader(database());
  for (int index = 0; index < kCount; ++index) {
    const Entry entry = reader.next().value();
    ASSERT_EQ(entry.key, key_of(index));
    ASSERT_EQ(entry.value, std::string(3 * index, static_cast<char>(index)));
  }
  EXPECT_FALSE(reader.skip());
}

TEST_F(Lmdb, RefusesDamagedPages) {
  make(100);
  std::string bytes = os::read_file(database() / "data.mdb");
  std::fill(bytes.begin() + std::ssize(bytes) / 2, bytes.end(), '\x7f');
  write("db/data.mdb", bytes);
  EXPECT_TRUE(fails_with("is damaged", [&] {
    for (LmdbReader reader(database()); reader.next();) {
    }
  }));
}

TEST_F(Lmdb, ReadersAreIndependentAndWriteNothing) {
  make(2);
  fs::remove(database() / "lock.mdb");
  LmdbReader first(database());
  LmdbReader second(database());
  first.next();
  EXPECT_EQ(second.next().value().value, value_of(0));
  EXPECT_EQ(first.next().value().value, value_of(1));
  EXPECT_EQ(names_in("db"), Names({"data.mdb"}));
}

TEST_F(Lmdb, AnAbandonedWriterLeavesNothing) {
  {
    LmdbWriter writer(database());
    writer.put("key", std::string(9 << 20, 'x'));
    EXPECT_FALSE(fs::exists(database()));
  }
  EXPECT_EQ(names_in(), Names());
}

TEST_F(Lmdb, NeverOverwrites) {
  LmdbWriter late(database());
  make(3);
  EXPECT_TRUE(fails_with("already exists", [&] { late.commit(); }));
  EXPECT_TRUE(fails_with("already exists", [&] { make(1); }));
  EXPECT_EQ(LmdbReader(database()).size(), 3);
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
