#include "data/databases/database.h"

#include "data/databases/backends.h"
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
  if (fs::exists(folder / "data.mdb", error)) return read_lmdb(folder);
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
  return create_lmdb(folder);
}

void require_new_database(const fs::path& folder) {
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(folder, ignored))) {
    DatabaseErrors("create", folder).refuse("it already exists; remove it or choose another name");
  }
}

DatabaseErrors::DatabaseErrors(std::string_view verb, const fs::path& folder)
    : text_(fmt::format("cannot {} the database \"{}\"", verb, folder.string())) {}

void DatabaseErrors::refuse(std::string_view reason) const {
  fail("{}: {}", text_, reason);
}

TemporaryFolder::TemporaryFolder(const fs::path& folder)
    : folder_(folder.has_filename() ? folder : folder.parent_path()),
      temporary_(os::temporary_sibling(folder_)) {
  require_new_database(folder_);
  std::error_code error;
  fs::create_directory(path(), error);
  if (error) DatabaseErrors("create", folder_).refuse(error.message());
}

void TemporaryFolder::publish() const {
  require_new_database(folder_);
  std::error_code error;
  fs::rename(path(), folder_, error);
  if (error) DatabaseErrors("create", folder_).refuse(error.message());
}

}  // namespace anygpu::data
