// Which OpenCL drivers are installed. The usual loader would load them all at once, and die with
// the first bad one, so wherever vendor files name the drivers we do its job ourselves.
#pragma once

#include <string>
#include <vector>

#include "backends/opencl/driver/api.h"
#include "device/driver_task.h"

namespace anygpu::opencl {

struct Driver {
  enum class Kind : uint8_t {
    vendor,     // a library that follows cl_khr_icd
    system,     // the system's OpenCL library, with whatever is behind it
    preloaded,  // OpenCL functions that the process has already, such as Oclgrind's
  };

  Kind kind = Kind::vendor;
  std::vector<std::string> names;  // the first of these libraries that loads
  std::string file;                // where it is; empty if that is not known
  std::string source;              // what named it: a vendor file, a variable, or kUnregistered

  const std::string& name() const { return names.front(); }
};

constexpr std::string_view kUnregistered = "not registered";

// In the order that numbers the platforms: OCL_ICD_FILENAMES, the vendor files by name, and then
// the well-known drivers that nothing registers. Loads none of them.
std::vector<Driver> installed_drivers();

// Why installed_drivers() is empty.
std::string why_no_driver_is_installed();

// Loads the driver into this process for good.
std::vector<cl_platform_id> load_platforms(const Driver& driver);

}  // namespace anygpu::opencl
