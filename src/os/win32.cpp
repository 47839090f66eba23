#include "os/win32.h"

#ifdef _WIN32

#include <array>

#include <fmt/core.h>

#include "support/text.h"

namespace anygpu::os::win32 {
namespace {

// Backslashes are literal, except before a quote, where each one must be doubled.
std::string in_quotes(std::string_view argument) {
  std::string text = "\"";
  size_t backslashes = 0;
  for (const char c : argument) {
    if (c == '"') text.append(backslashes + 1, '\\');
    backslashes = c == '\\' ? backslashes + 1 : 0;
    text += c;
  }
  return text.append(backslashes, '\\') + '"';
}

}  // namespace

std::wstring to_wide(std::string_view utf8) {
  std::wstring wide(utf8.size(), L'\0');
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, utf8.data(), static_cast<int>(utf8.size()),
                                  wide.data(), static_cast<int>(wide.size())));
  return wide;
}

std::string to_utf8(std::wstring_view wide) {
  constexpr size_t kMaxBytesPerUnit = 3;
  std::string utf8(wide.size() * kMaxBytesPerUnit, '\0');
  utf8.resize(WideCharToMultiByte(CP_UTF8, 0, wide.data(), static_cast<int>(wide.size()),
                                  utf8.data(), static_cast<int>(utf8.size()), nullptr, nullptr));
  return utf8;
}

std::string last_error() {
  const DWORD code = GetLastError();
  std::array<wchar_t, 512> text{};
  const DWORD length = FormatMessageW(FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS,
                                      nullptr, code, 0, text.data(), text.size(), nullptr);
  return trimmed(fmt::format("{} (error {})", trimmed(to_utf8({text.data(), length})), code));
}

std::wstring command_line(const std::vector<std::string>& arguments) {
  std::vector<std::string> words;
  words.reserve(arguments.size());
  for (const std::string& argument : arguments) words.push_back(in_quotes(argument));
  return to_wide(join(words, " "));
}

}  // namespace anygpu::os::win32

#endif
