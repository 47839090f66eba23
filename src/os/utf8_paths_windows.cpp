// Makes std::filesystem::path on Windows take and give UTF-8, where the C++ library does not.

// Before GCC 12.3, it takes Latin-1. CMakeLists.txt has the linker send that conversion here.
#ifdef ANYGPU_PATH_DECODER

#include <algorithm>
#include <locale>

#include "os/win32.h"

namespace anygpu::os {

// The signature is that of std::codecvt<wchar_t, char, std::mbstate_t>::do_in().
std::codecvt_base::result decode_path(const void* facet, std::mbstate_t& state, const char* from,
                                      const char* from_end, const char*& from_next, wchar_t* to,
                                      wchar_t* to_end,
                                      wchar_t*& to_next) __asm__(ANYGPU_PATH_DECODER);

std::codecvt_base::result decode_path(const void* /*facet*/, std::mbstate_t& /*state*/,
                                      const char* from, const char* from_end,
                                      const char*& from_next, wchar_t* to, wchar_t* to_end,
                                      wchar_t*& to_next) {
  const std::wstring wide = win32::to_wide({from, from_end});
  const bool fits = std::ssize(wide) <= to_end - to;
  from_next = fits ? from_end : from;
  to_next = fits ? std::copy(wide.begin(), wide.end(), to) : to;
  return fits ? std::codecvt_base::ok : std::codecvt_base::partial;
}

}  // namespace anygpu::os

#endif

// LLVM's library uses the code page of the program, which may be Python. Dependencies.cmake renames
// the two functions that its header calls.
#ifdef __char_to_wide

#include <filesystem>

#include "os/win32.h"

// Both give the length. They fill `out` only if it has room.
size_t std::filesystem::__char_to_wide(const std::string& text, wchar_t* out, size_t room) {
  const std::wstring wide = anygpu::os::win32::to_wide(text);
  wide.copy(out, room);
  return wide.size();
}

size_t std::filesystem::__wide_to_char(const std::wstring& wide, char* out, size_t room) {
  const std::string text = anygpu::os::win32::to_utf8(wide);
  text.copy(out, room);
  return text.size();
}

#endif
