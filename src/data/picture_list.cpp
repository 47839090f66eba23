#include "data/picture_list.h"

#include <charconv>

#include "data/user_files.h"
#include "support/error.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu::data {

namespace fs = std::filesystem;

std::vector<ListedPicture> read_picture_list(const fs::path& list, std::string root) {
  std::vector<ListedPicture> pictures;
  std::string first_unlabelled;
  for (const std::string& line : split(read_text_file(list, kMostFileBytes), '\n')) {
    const size_t gap = line.find_last_of(" \t");
    ListedPicture& picture = pictures.emplace_back();
    picture.name = trimmed(line.substr(0, gap));
    const char* end = line.data() + line.size();
    const char* label = gap == std::string::npos ? end : &line[gap + 1];
    const bool has_label = std::from_chars(label, end, picture.label).ec == std::errc();
    if (!has_label && first_unlabelled.empty()) first_unlabelled = line;
  }
  if (pictures.empty()) fail("the list \"{}\" names no picture", list.string());
  if (!first_unlabelled.empty()) {
    warn(fmt::format(R"(in "{}", lines that end in no number get the label 0, such as "{}")",
                     list.string(), first_unlabelled));
  }

  // A root may end within a file's name, but more often a folder lacks its slash.
  std::error_code ignored;
  if (fs::is_directory(root, ignored) && !fs::exists(root + pictures[0].name, ignored)) {
    root = (fs::path(root) / "").string();
  }
  // Lists are long, so one whose first picture is in place is not searched for the others.
  const bool is_in_place = fs::exists(root + pictures[0].name, ignored);
  for (ListedPicture& picture : pictures) {
    const std::string path = root + picture.name;
    picture.path = is_in_place && path.find('\\') == std::string::npos ? path : located(path, list);
  }
  return pictures;
}

}  // namespace anygpu::data
