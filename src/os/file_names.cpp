#include "os/file_names.h"

#ifdef _WIN32
#include <regex>
#endif

#include "support/text.h"

namespace anygpu::os {

std::string legal_path(std::string path) {
#ifdef _WIN32
  // After a colon comes a hidden stream of the file, and names such as NUL are devices.
  path = std::regex_replace(path, std::regex(R"([<>:"|?*\\])"), "_");
  const std::regex device(R"((^|/)(con|prn|aux|nul|com\d|lpt\d)(?=[./]|$))", std::regex::icase);
  path = std::regex_replace(path, device, "$1$2_");
#endif
  return path;
}

std::string path_key(const std::filesystem::path& path) {
#if defined(_WIN32) || defined(__APPLE__)
  return lowercase(path.lexically_normal().string());
#else
  return path.lexically_normal().string();
#endif
}

}  // namespace anygpu::os
