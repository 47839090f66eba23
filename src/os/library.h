#pragma once

#include <string>
#include <vector>

namespace anygpu::os {

// A shared library. It is never unloaded, because drivers crash in their exit handlers.
class Library {
 public:
  // Opens the first of `names` that loads. The error lists why each one did not.
  explicit Library(const std::vector<std::string>& names);

  bool has(const char* name) const;
  void* symbol(const char* name) const;

 private:
  void* handle_ = nullptr;
  std::string name_;
};

// The names under which this system may provide OpenCL.
std::vector<std::string> opencl_library_names();

// The file name of Vulkan's loader.
std::string vulkan_loader_name();

// The system's name and version.
std::string system_version();

}  // namespace anygpu::os
