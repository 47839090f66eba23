// Before GCC 12.3, std::filesystem::path on Windows gives its text as UTF-8, but takes it as
// Latin-1. With those compilers, CMakeLists.txt has the linker send that conversion here.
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
