#include "os/library.h"

#ifdef _WIN32
#include <filesystem>
#else
#include <dlfcn.h>
#include <sys/utsname.h>
#endif

#include "os/win32.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::os {
namespace {

#ifdef _WIN32

// A bare name is sought beside the program and in the system, never in the current folder.
void* load(const std::string& name) {
  std::filesystem::path path = name;
  DWORD places = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS;
  if (path.has_parent_path()) {
    path = std::filesystem::absolute(path).make_preferred();
    places |= LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR;
  }
  // A damaged library would otherwise open a dialog box, and wait.
  SetThreadErrorMode(GetThreadErrorMode() | SEM_FAILCRITICALERRORS, nullptr);
  return LoadLibraryExW(path.c_str(), nullptr, places);
}

std::string why_not_loaded(const std::string& name) {
  return fmt::format("{}: {}", name, win32::last_error());
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

#else

void* load(const std::string& name) {
  return dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
}

std::string why_not_loaded(const std::string& /*name*/) {
  return dlerror();
}

void* find_symbol(void* library, const char* name) {
  // As with a linked library, a preloaded one comes first. That is how Oclgrind steps in.
  void* address = dlsym(RTLD_DEFAULT, name);
  return address != nullptr ? address : dlsym(library, name);
}

#endif

}  // namespace

Library::Library(const std::vector<std::string>& names) {
  std::vector<std::string> reasons;
  for (const std::string& name : names) {
    handle_ = load(name);
    if (handle_ != nullptr) {
      name_ = name;
      return;
    }
    reasons.push_back(why_not_loaded(name));
  }
  fail("{}", join(reasons, "; "));
}

bool Library::has(const char* name) const {
  return find_symbol(handle_, name) != nullptr;
}

void* Library::symbol(const char* name) const {
  void* address = find_symbol(handle_, name);
  if (address == nullptr) fail("{} has no function {}", name_, name);
  return address;
}

std::vector<std::string> opencl_library_names() {
#if defined(_WIN32)
  return {"OpenCL.dll"};
#elif defined(__APPLE__)
  return {"/System/Library/Frameworks/OpenCL.framework/OpenCL"};
#elif defined(__ANDROID__)
  // Vendors put it where they like, and Mali's is part of the graphics driver.
  std::vector<std::string> names;
  for (const std::string folder :
       {"", "/vendor/lib64/", "/vendor/lib64/egl/", "/system/vendor/lib64/"}) {
    for (const char* file :
         {"libOpenCL-pixel.so", "libOpenCL.so", "libGLES_mali.so", "libmali.so"}) {
      names.push_back(folder + file);
    }
  }
  return names;
#else
  return {"libOpenCL.so.1", "libOpenCL.so", "libOpenCL-pixel.so"};
#endif
}

std::string vulkan_loader_name() {
#if defined(_WIN32)
  return "vulkan-1.dll";
#elif defined(__ANDROID__)
  return "libvulkan.so";
#else
  return "libvulkan.so.1";
#endif
}

std::string system_version() {
#ifdef _WIN32
  // GetVersionEx() never admits to a Windows newer than the program's manifest names.
  using GetVersion = LONG(WINAPI*)(OSVERSIONINFOW*);
  OSVERSIONINFOW system{};
  system.dwOSVersionInfoSize = sizeof(system);
  reinterpret_cast<GetVersion>(Library({"ntdll.dll"}).symbol("RtlGetVersion"))(&system);
  return fmt::format("Windows {}.{}.{}", system.dwMajorVersion, system.dwMinorVersion,
                     system.dwBuildNumber);
#else
  utsname system{};
  uname(&system);
  return fmt::format("{} {} {}", &system.sysname[0], &system.release[0], &system.machine[0]);
#endif
}

}  // namespace anygpu::os
