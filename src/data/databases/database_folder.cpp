#include "data/databases/database_folder.h"

#include "data/databases/database.h"
#include "support/error.h"

namespace anygpu::data {

namespace fs = std::filesystem;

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
