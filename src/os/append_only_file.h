#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace anygpu::os {

// A new file that others may read while it is being written, such as a log.
class AppendOnlyFile {
 public:
  explicit AppendOnlyFile(std::filesystem::path path);

  // Losing a log must not lose the work, so a failure is a warning, after which the file stays as
  // it is.
  void append(std::string_view bytes);

 private:
  std::filesystem::path path_;
  std::ofstream stream_;
};

}  // namespace anygpu::os
