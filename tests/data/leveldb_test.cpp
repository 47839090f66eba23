#include <algorithm>
#include <map>

#include "data/databases/backends.h"
#include "samples.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

class LevelDb : public FolderTest {
 protected:
  void SetUp() override {
    if (has_leveldb()) return;
    EXPECT_TRUE(fails_with("Install libleveldb-dev", [&] { start(); }));
    GTEST_SKIP() << "this build has no LevelDB";
  }

  fs::path database() const { return folder() / "db"; }

  std::unique_ptr<DatabaseWriter> start() const {
    auto writer = create_database(database(), Backend::leveldb);
    writer->put("b", "2");
    writer->put("a", "1");
    return writer;
  }

  std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> contents;
    for (const std::string& name : names_in("db"))
      contents[name] = os::read_file(database() / name);
    return contents;
  }

  void expect_independent_readers_that_write_nothing() const {
    const auto before = files();
    const auto first = read_database(database());
    const auto second = read_database(database());
    for (int pass = 0; pass < 2; ++pass) {
      EXPECT_EQ(first->next().value().key, "a");
      EXPECT_EQ(first->next().value().value, "2");
      EXPECT_FALSE(first->next());
      EXPECT_FALSE(first->next());
      first->rewind();
    }
    EXPECT_EQ(second->next().value().value, "1");
    EXPECT_EQ(files(), before);
  }
};

TEST_F(LevelDb, ReadsTables) {
  start()->commit();
  expect_independent_readers_that_write_nothing();
}

// Caffe leaves the end of every database there.
TEST_F(LevelDb, ReadsEntriesThatAreOnlyInTheLog) {
  const auto writer = start();
  fs::copy(folder() / names_in().at(0), database());
  expect_independent_readers_that_write_nothing();
}

TEST_F(LevelDb, IsWholeOrAbsentAndReplacesNothing) {
  start();
  EXPECT_TRUE(names_in().empty());
  start()->commit();
  EXPECT_TRUE(fails_with("already exists", [&] { start(); }));
}

TEST_F(LevelDb, NeedsNoSnappyToBeRead) {
  const std::string compressible(5000, 'x');
  const auto writer = start();
  writer->put("c", compressible);
  writer->commit();
  EXPECT_TRUE(std::ranges::any_of(files(), [&](const auto& file) {
    return file.first.ends_with(".ldb") && file.second.find(compressible) != std::string::npos;
  }));
}

TEST_F(LevelDb, DamageIsAnError) {
  start()->commit();
  for (auto [name, content] : files()) {
    if (!name.ends_with(".ldb")) continue;
    content[3] ^= 1;
    write("db/" + name, content);
  }
  EXPECT_TRUE(fails_with("db\": Corruption", [&] { read_database(database())->next(); }));
}

class Database : public FolderTest {};

TEST_F(Database, AFolderOfNeitherKindIsAnError) {
  EXPECT_TRUE(fails_with("or CURRENT (LevelDB)", [&] { read_database(folder()); }));
  EXPECT_TRUE(fails_with("does not exist", [&] { read_database(folder() / "absent"); }));
}

}  // namespace
}  // namespace anygpu::data
