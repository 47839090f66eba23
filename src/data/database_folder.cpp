#include "data/database_folder.h"

#include "data/database.h"
#include "support/error.h"

namespace anygpu::data {

namespace fs = std::filesystem;

DatabaseTask::DatabaseTask(std::string_view verb, const fs::path& folder)
    : text_(fmt::format("cannot {} the database \"{}\"", verb, folder.string())) {}

void DatabaseTask::refuse(std::string_view reason) const {
  fail("{}: {}", text_, reason);
}

DraftFolder::DraftFolder(const fs::path& folder)
    : folder_(folder.has_filename() ? folder : folder.parent_path()),
      draft_(os::temporary_sibling(folder_)) {
  require_new_database(folder_);
  std::error_code error;
  fs::create_directory(path(), error);
  if (error) DatabaseTask("create", folder_).refuse(error.message());
}

void DraftFolder::publish() const {
  require_new_database(folder_);
  std::error_code error;
  fs::rename(path(), folder_, error);
  if (error) DatabaseTask("create", folder_).refuse(error.message());
}

}  // namespace anygpu::data
