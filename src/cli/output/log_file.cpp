#include "cli/output/log_file.h"

#include <fmt/chrono.h>

#include "os/files.h"
#include "os/machine.h"
#include "os/process.h"
#include "support/printable.h"

namespace anygpu::cli {

namespace fs = std::filesystem;

os::GrowingFile open_log_file(const fs::path& folder, const std::string& program) {
  const std::string name =
      printable(fmt::format("{}.{}.{}.log.INFO.{:%Y%m%d-%H%M%S}.{}", program, os::host_name(),
                            os::environment("USER").value_or("invalid-user"),
                            os::local_time(std::time(nullptr)), os::process_id()));
  os::create_folders(folder);
  os::GrowingFile file(folder / name);

  // Not every system or file system has links, and the log does without.
  const fs::path link = folder / (printable(program) + ".INFO");
  std::error_code ignored;
  if (fs::is_symlink(link, ignored)) fs::remove(link, ignored);
  fs::create_symlink(name, link, ignored);
  return file;
}

}  // namespace anygpu::cli
