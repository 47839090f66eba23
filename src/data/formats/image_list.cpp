#include "data/formats/image_list.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "data/formats/user_files.h"
#include "os/system_files.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu::data {
namespace {

namespace fs = std::filesystem;

struct Line {
  int64_t number = 0;
  std::string name;  // the whole line, if it has no label
  std::optional<int> label;
};

// Also takes "+2", and "2.0" or "2.000e+00" as spreadsheets and NumPy write it.
std::optional<int> parse_label(std::string_view word) {
  const auto skip = [&](std::string_view start) {
    const bool is_there = word.starts_with(start);
    if (is_there) word.remove_prefix(start.size());
    return is_there;
  };
  int label = 0;
  if (!word.starts_with("+-")) skip("+");
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), label);
  word.remove_prefix(end - word.data());
  if (skip(".")) word.remove_prefix(std::min(word.find_first_not_of('0'), word.size()));
  const bool is_whole = word.empty() || lowercase(word) == "e+00";
  return error == std::errc() && is_whole ? std::optional(label) : std::nullopt;
}

std::string_view last_word(std::string_view line) {
  const size_t gap = line.find_last_of(" \t");
  return gap == std::string_view::npos ? "" : line.substr(gap + 1);
}

// Leaves out blank lines.
std::vector<Line> lines_of(std::string_view text) {
  std::vector<Line> lines;
  for (int64_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find('\n'), text.size() - 1) + 1;
    const std::string line = trimmed(text.substr(0, end));
    text.remove_prefix(end);
    if (line.empty()) continue;
    const std::string_view word = last_word(line);
    const std::optional<int> label = parse_label(word);
    lines.push_back(
        {number, label ? trimmed(line.substr(0, line.size() - word.size())) : line, label});
  }
  return lines;
}

// The root is a plain prefix, as in Caffe. If it is a folder that lacks its slash, this adds one.
std::string completed_root(const std::string& root, const std::string& first_name) {
  std::error_code ignored;
  const bool lacks_slash = fs::is_directory(root, ignored) && !os::is_present(root + first_name);
  return lacks_slash ? (fs::path(root) / "").string() : root;
}

// A name may contain spaces, so we check whether the file exists to tell a bad label from a missing
// one.
void check_unlabelled(const Line& line, const fs::path& path, bool others_have_labels) {
  const std::string_view word = last_word(line.name);
  if (!word.empty() && !os::is_present(path)) {
    fail(R"(the label "{}" is not a whole number of 32 bits; write a name, a space and the )"
         "number of a class",
         word);
  }
  if (others_have_labels) {
    fail(R"("{}" has no label, though other lines have one; add a space and its class's number)",
         line.name);
  }
}

}  // namespace

std::vector<ListedImage> read_image_list(const fs::path& list, std::string root) {
  std::vector<Line> lines = lines_of(read_text_file(list, kMaxFileBytes));
  if (lines.empty()) fail("the list \"{}\" names no image", list.string());
  const bool has_labels =
      std::ranges::any_of(lines, [](const Line& line) { return line.label.has_value(); });
  root = completed_root(root, lines[0].name);

  // Lists are long, so if the first image is where the list says, we do not search for the others.
  const bool is_in_place = os::is_present(root + lines[0].name);
  std::vector<ListedImage> images;
  images.reserve(lines.size());
  for (Line& line : lines) {
    std::string path = root + line.name;
    if (!is_in_place || path.find('\\') != std::string::npos) path = resolve_path(path, list);
    if (!line.label) {
      with_context(fmt::format("{}:{}", printable(list.string()), line.number),
                   [&] { check_unlabelled(line, path, has_labels); });
    }
    images.push_back({std::move(line.name), path, line.label.value_or(0)});
  }
  if (!has_labels) warn(fmt::format("\"{}\" has no labels, so all are 0", list.string()));
  return images;
}

}  // namespace anygpu::data
