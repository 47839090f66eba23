#include "caffe/io/prototxt_repair.h"

#include <algorithm>
#include <array>

namespace anygpu::caffe {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
constexpr std::array<std::string_view, 8> kPathFields = {
    "source",    "mean_file", "root_folder",     "net",
    "train_net", "test_net",  "snapshot_prefix", "weights"};

bool is_digit(char letter) {
  return letter >= '0' && letter <= '9';
}

// Whether the string literal that follows `before` is the value of a path field.
bool leads_to_path(std::string_view before) {
  before = before.substr(0, before.find_last_not_of(" \t\n:") + 1);
  const std::string_view field = before.substr(before.find_last_of(" \t\n{<,;\"'") + 1);
  return std::ranges::count(kPathFields, field) > 0;
}

// The length of the string that `line` starts with, quotes included. A path may end in a lone
// backslash, which then seems to escape the closing quote.
size_t string_length(std::string_view line) {
  size_t escaped_quote = kNotFound;
  for (size_t at = 1; at < line.size() && line[at] != '\n'; ++at) {
    if (line[at] == line[0]) return at + 1;
    if (line[at] != '\\' || ++at == line.size()) continue;
    if (line[at] == line[0] && escaped_quote == kNotFound) escaped_quote = at;
  }
  return escaped_quote == kNotFound ? 1 : escaped_quote + 1;
}

// Programs that write a .prototxt escape backslashes, quotes and the bytes of letters beyond ASCII.
bool is_escaped(std::string_view path) {
  for (size_t at = path.find('\\'); at != kNotFound; at = path.find('\\', at + 2)) {
    const std::string_view code = path.substr(at + 1, 3);
    const bool is_byte = code.size() == 3 && code.find_first_not_of("01234567") == kNotFound &&
                         (code[0] == '3' || (code[0] == '2' && at >= 4 && path[at - 4] == '\\'));
    if (!is_byte && code.find_first_of("\\\"'") != 0) return false;
  }
  return true;
}

void append_path(std::string& text, std::string_view quoted) {
  const bool stays = is_escaped(quoted.substr(1, quoted.size() - 2));
  for (const char letter : quoted) text.append(letter == '\\' && !stays ? 2 : 1, letter);
}

bool has_decimal_comma(std::string_view line) {
  for (size_t at = line.find(',', 1); at != kNotFound; at = line.find(',', at + 1)) {
    const bool is_in_list = line.rfind('[', at) != kNotFound && line.find(']', at) != kNotFound;
    if (at + 1 < line.size() && is_digit(line[at - 1]) && is_digit(line[at + 1]) && !is_in_list) {
      return true;
    }
  }
  return false;
}

}  // namespace

std::string with_paths_escaped(std::string_view text) {
  if (text.find('\\') == kNotFound) return std::string(text);
  std::string result;
  while (!text.empty()) {
    size_t length = 1;
    if (text[0] == '#') length = std::min(text.find('\n'), text.size());
    if (text[0] == '"' || text[0] == '\'') length = string_length(text);
    if (length > 1 && text[0] != '#' && leads_to_path(result)) {
      append_path(result, text.substr(0, length));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return result;
}

std::string_view likely_typo(std::string_view line) {
  line = line.substr(0, line.find('#'));
  for (const std::string_view quote : {"\u201c", "\u201d", "\u201e", "\u2018", "\u2019"}) {
    if (line.find(quote) != kNotFound) return "This line has curly quotes; use straight ones.";
  }
  if (line.find("\u00a0") != kNotFound) return "This line has a no-break space; use a plain one.";
  if (has_decimal_comma(line)) return "This line has a decimal comma; write 0.5, and not 0,5.";
  return {};
}

}  // namespace anygpu::caffe
