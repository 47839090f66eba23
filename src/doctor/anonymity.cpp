#include "doctor/anonymity.h"

#include <algorithm>
#include <cctype>

#include "os/machine.h"
#include "os/process.h"
#include "support/text.h"

namespace anygpu::doctor {
namespace {

// A shorter name is part of too many words, so it counts only as a whole word.
constexpr size_t kDistinctiveLength = 5;

struct Secret {
  std::string text;  // as comparable() gives it
  const char* stand_in;
};

// Windows ignores case, and takes both kinds of slash.
std::string comparable(std::string_view text) {
  std::string plain = lowercase(text);
  std::ranges::replace(plain, '\\', '/');
  return plain;
}

// The longest come first, because they may hold the others.
std::vector<Secret> secrets() {
  std::vector<Secret> found;
  const auto add = [&](const std::string& text, const char* stand_in) {
    if (!text.empty() && text != "/") found.push_back({comparable(text), stand_in});
  };
  for (const char* variable : {"HOME", "USERPROFILE"}) {
    std::string home = comparable(os::environment(variable).value_or(""));
    while (home.ends_with('/')) home.pop_back();
    add(home, "~");
    add(home.substr(home.rfind('/') + 1), "<user>");
  }
  for (const char* variable : {"USER", "LOGNAME", "USERNAME", "SUDO_USER"}) {
    add(os::environment(variable).value_or(""), "<user>");
  }
  add(os::user_name(), "<user>");
  const std::string host = os::host_name();
  add(host, "<host>");
  add(host.substr(0, host.find('.')), "<host>");
  std::ranges::stable_sort(found, std::greater(),
                           [](const Secret& each) { return each.text.size(); });
  return found;
}

std::string without(const std::vector<Secret>& secrets, const std::string& text) {
  const std::string plain = comparable(text);
  const auto is_within_word = [&](size_t at) {
    return at < plain.size() && std::isalnum(static_cast<unsigned char>(plain[at])) != 0;
  };
  std::string result;
  for (size_t at = 0; at < text.size();) {
    const auto secret = std::ranges::find_if(secrets, [&](const Secret& each) {
      const size_t length = each.text.size();
      return plain.compare(at, length, each.text) == 0 &&
             (length >= kDistinctiveLength ||
              !(is_within_word(at - 1) || is_within_word(at + length)));
    });
    result += secret == secrets.end() ? text.substr(at, 1) : secret->stand_in;
    at += secret == secrets.end() ? 1 : secret->text.size();
  }
  return result;
}

void remove_from(Json& json, const std::vector<Secret>& secrets) {
  if (json.is_string()) json = without(secrets, json.get<std::string>());
  if (!json.is_structured()) return;
  for (Json& part : json) remove_from(part, secrets);
}

}  // namespace

Json anonymized(Json report) {
  remove_from(report, secrets());
  return report;
}

}  // namespace anygpu::doctor
