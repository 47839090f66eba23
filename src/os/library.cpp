#include "os/library.h"

#include <dlfcn.h>
#include <sys/utsname.h>

#include "support/error.h"
#include "support/text.h"

namespace anygpu::os {

Library::Library(const std::vector<std::string>& names) {
  std::vector<std::string> reasons;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      name_ = name;
      return;
    }
    reasons.emplace_back(dlerror());
  }
  fail("{}", join(reasons, "; "));
}

void* Library::symbol(const char* name) const {
  // As with a linked library, a preloaded one comes first. That is how Oclgrind steps in.
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr) address = dlsym(handle_, name);
  if (address == nullptr) fail("{} has no function {}", name_, name);
  return address;
}

std::vector<std::string> opencl_library_names() {
#ifdef __APPLE__
  return {"/System/Library/Frameworks/OpenCL.framework/OpenCL"};
#else
  return {"libOpenCL.so.1", "libOpenCL.so"};
#endif
}

std::string system_version() {
  utsname system{};
  uname(&system);
  return fmt::format("{} {} {}", &system.sysname[0], &system.release[0], &system.machine[0]);
}

}  // namespace anygpu::os
