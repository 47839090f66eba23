#include "os/variables.h"

#include <cstdlib>
#include <string_view>
#include <vector>

#if defined(__APPLE__)
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#elif !defined(_WIN32)
#include <unistd.h>
#endif

#include "os/win32.h"

namespace anygpu::os {
namespace {

// Each is "NAME=value".
std::vector<std::string> entries() {
  std::vector<std::string> found;
#ifdef _WIN32
  const std::unique_ptr<wchar_t, decltype(&FreeEnvironmentStringsW)> block(GetEnvironmentStringsW(),
                                                                           FreeEnvironmentStringsW);
  for (const wchar_t* entry = block.get(); entry != nullptr && *entry != 0;
       entry += wcslen(entry) + 1) {
    found.push_back(win32::to_utf8(entry));
  }
#else
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry)
    found.emplace_back(*entry);
#endif
  return found;
}

}  // namespace

std::map<std::string, std::string> all_variables() {
  std::map<std::string, std::string> variables;
  for (const std::string_view text : entries()) {
    const size_t sign = text.find('=');
    if (sign != text.npos) variables.emplace(text.substr(0, sign), text.substr(sign + 1));
  }
  return variables;
}

void set_variable(const char* name, const std::string& value) {
#ifdef _WIN32
  _wputenv_s(win32::to_wide(name).c_str(), win32::to_wide(value).c_str());
#else
  setenv(name, value.c_str(), 1);
#endif
}

}  // namespace anygpu::os
