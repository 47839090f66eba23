#include "data/formats/user_files.h"

#include <algorithm>

#include "os/files.h"
#include "support/encoding.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::data {

namespace fs = std::filesystem;

void refuse_placeholder(std::string_view bytes, const fs::path& path) {
  constexpr size_t kPrefixBytes = 256;
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (bytes.starts_with(kByteOrderMark)) bytes.remove_prefix(kByteOrderMark.size());
  const std::string start = lowercase(trimmed(bytes.substr(0, kPrefixBytes)));
  if (start.starts_with("version https://git-lfs.")) {
    fail(R"("{}" is a Git LFS pointer, and not the file itself; run `git lfs pull` in its )"
         "repository",
         path.string());
  }
  if (start.starts_with("<!doctype html") || start.starts_with("<html")) {
    fail(R"("{}" is an HTML page, and not the file itself; download it again by its direct or )"
         R"("raw" link)",
         path.string());
  }
}

std::string read_user_file(const fs::path& path, int64_t max_bytes) {
  std::string bytes = os::read_file(path, max_bytes);
  refuse_placeholder(bytes, path);
  return bytes;
}

std::string read_text_file(const fs::path& path, int64_t max_bytes) {
  std::string bytes = read_user_file(path, max_bytes);
  return with_context(printable(path.string()), [&] { return decode_text(std::move(bytes)); });
}

std::string resolve_path(const std::string& named, const fs::path& referrer) {
  if (named.empty()) return named;
  std::string slashed = named;
  std::ranges::replace(slashed, '\\', '/');
  std::error_code ignored;
  for (const fs::path& folder : {fs::path(), referrer.parent_path()}) {
    for (const std::string& path : {named, slashed}) {
      if (fs::exists(folder / path, ignored)) return (folder / path).string();
    }
  }
  return named;
}

}  // namespace anygpu::data
