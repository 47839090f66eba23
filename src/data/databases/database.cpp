#include "data/databases/database.h"

#include "data/databases/database_folder.h"
#include "data/databases/leveldb.h"
#include "data/databases/lmdb.h"
#include "support/error.h"

namespace anygpu::data {

namespace fs = std::filesystem;

Backend backend_named(std::string_view name) {
  if (name == "lmdb") return Backend::lmdb;
  if (name == "leveldb") return Backend::leveldb;
  fail<UsageError>("a database's backend is lmdb or leveldb, not \"{}\"", name);
}

std::unique_ptr<DatabaseReader> read_database(const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder / "data.mdb", error)) return std::make_unique<LmdbReader>(folder);
  if (fs::exists(folder / "CURRENT", error)) return read_leveldb(folder);
  const DatabaseErrors errors("read", folder);
  if (error) errors.refuse(error.message());
  if (!fs::exists(folder, error)) errors.refuse("it does not exist");
  errors.refuse(
      "a database is a folder that holds data.mdb (LMDB) or CURRENT (LevelDB), and this is not "
      "one");
}

std::unique_ptr<DatabaseWriter> create_database(const fs::path& folder, Backend backend) {
  if (backend == Backend::leveldb) return create_leveldb(folder);
  return std::make_unique<LmdbWriter>(folder);
}

void require_new_database(const fs::path& folder) {
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(folder, ignored))) {
    DatabaseErrors("create", folder).refuse("it already exists; remove it or choose another name");
  }
}

}  // namespace anygpu::data
