#include "caffe/solver/run_record.h"

#include <algorithm>
#include <fstream>

#include "data/formats/checksums.h"
#include "os/files.h"
#include "os/system_files.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

namespace fs = std::filesystem;

// Each line is "earlier NAME FINGERPRINT" or "origin PATH".
constexpr std::string_view kOrigin = "origin ";

}  // namespace

RunRecord read_run_record(const fs::path& file) {
  RunRecord record;
  if (!os::is_present(file)) return record;
  for (const std::string& line : split(os::read_file(file), '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    if (line.starts_with(kOrigin)) {
      record.origin = line.substr(kOrigin.size());
    } else if (words.size() == 3 && words[0] == "earlier") {
      record.earlier[words[1]] = words[2];
    } else {
      fail(R"("{}" is damaged; remove it, and name the state to resume from with -snapshot)",
           file.string());
    }
  }
  return record;
}

void write_run_record(const fs::path& file, const RunRecord& record) {
  std::string text;
  for (const auto& [name, fingerprint] : record.earlier) {
    text += fmt::format("earlier {} {}\n", name, fingerprint);
  }
  if (!record.origin.empty()) text += fmt::format("{}{}\n", kOrigin, record.origin.string());
  if (!text.empty()) return os::write_file_atomically(file, text);
  std::error_code error;
  fs::remove(file, error);
  if (error) fail("cannot remove \"{}\": {}", file.string(), error.message());
}

std::string fingerprint_of(const fs::path& state) {
  constexpr std::streamoff kEndBytes = 1 << 16;
  std::error_code error;
  const auto size = static_cast<std::streamoff>(fs::file_size(state, error));
  if (error) return "none";
  const std::streamoff count = std::min(size, kEndBytes);
  std::string ends(2 * count, '\0');
  std::ifstream file(state, std::ios::binary);
  file.read(ends.data(), count).seekg(size - count).read(ends.data() + count, count);
  return fmt::format("{}-{:08x}", size, data::crc32_checksum(ends));
}

}  // namespace anygpu::caffe
