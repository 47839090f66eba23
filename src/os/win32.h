// Windows' API, and what this folder's Windows code shares. Empty on other systems.
#pragma once

#ifdef _WIN32

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#ifndef NOMINMAX
#define NOMINMAX
#endif
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

namespace anygpu::os::win32 {

struct HandleCloser {
  void operator()(HANDLE handle) const { CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

std::wstring to_wide(std::string_view utf8);
std::string to_utf8(std::wstring_view wide);

// Why this thread's last call failed, in Windows' words.
std::string last_error();

// The text that a function in the manner of GetEnvironmentVariableW() gives: `call(buffer, room)`
// returns the length, or the room that it needs, or 0 for nothing.
template <typename Call>
std::optional<std::string> text_from(Call call) {
  std::wstring text(MAX_PATH, L'\0');
  while (const DWORD size = call(text.data(), static_cast<DWORD>(text.size()))) {
    const bool fitted = size < text.size();
    text.resize(fitted ? size : size + 1);
    if (fitted) return to_utf8(text);
  }
  return std::nullopt;
}

// The one string from which a new process gets exactly these arguments back.
std::wstring command_line(const std::vector<std::string>& arguments);

}  // namespace anygpu::os::win32

#endif
