#include "backends/opencl/driver/drivers.h"

#include <algorithm>
#include <array>

#include "os/library.h"
#include "os/process.h"
#include "os/system_files.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

namespace fs = std::filesystem;

constexpr std::array kWellKnownDrivers = {
    "libnvidia-opencl.so.1", "libamdocl64.so",     "libigdrcl.so", "libigdrcl_legacy1.so",
    "libRusticlOpenCL.so.1", "libMesaOpenCL.so.1", "libpocl.so.2"};

std::optional<fs::path> find_driver_file(const std::string& name) {
  return os::find_library(
      name, {"/usr/local/nvidia/lib64", "/opt/rocm/lib", "/opt/rocm/opencl/lib",
             "/opt/amdgpu-pro/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu/intel-opencl",
             "/usr/lib64/intel-opencl", "/usr/lib/intel-opencl", "/usr/local/lib/intel-opencl"});
}

// One library often goes by several names.
void add_driver(std::vector<Driver>& drivers, const std::string& name, std::string_view source) {
  Driver driver{Driver::Kind::vendor,
                {name},
                find_driver_file(name).value_or("").string(),
                std::string(source)};
  if (!driver.file.empty() && name.find('/') == std::string::npos) {
    driver.names.push_back(driver.file);
  }
  const bool is_known = std::ranges::any_of(drivers, [&](const Driver& other) {
    return other.name() == name || (!other.file.empty() && other.file == driver.file);
  });
  if (!is_known) drivers.push_back(std::move(driver));
}

void add_vendor_file(std::vector<Driver>& drivers, const fs::path& file) {
  const std::vector<std::string> lines = split(os::read_text_or_empty(file), '\n');
  if (!lines.empty()) add_driver(drivers, lines.front(), file.string());
}

fs::path vendor_folder() {
  const auto moved = os::environment("OPENCL_VENDOR_PATH");
  return moved ? fs::path(*moved) : os::system_path("/etc/OpenCL/vendors");
}

// OCL_ICD_VENDORS is a folder of vendor files, one such file, or a library.
void add_registered(std::vector<Driver>& drivers) {
  const auto chosen = os::environment("OCL_ICD_VENDORS");
  const fs::path place = chosen ? fs::path(*chosen) : vendor_folder();
  if (place.extension() == ".icd") {
    add_vendor_file(drivers, os::is_present(place) ? place : vendor_folder() / place);
  } else if (place.filename().string().find(".so") != std::string::npos &&
             os::entries_of(place).empty()) {
    add_driver(drivers, place.string(), "OCL_ICD_VENDORS");
  }
  for (const fs::path& file : os::entries_of(place)) {
    if (file.extension() == ".icd") add_vendor_file(drivers, file);
  }
}

Driver system_library() {
  return {Driver::Kind::system, os::opencl_library_names(), {}, "the system's OpenCL library"};
}

// The library of Pixel phones must be enabled first, and hands out its functions itself.
std::function<void*(const char*)> function_finder(const os::Library& library) {
  if (!library.has("loadOpenCLPointer")) {
    return [library](const char* name) { return library.symbol(name); };
  }
  reinterpret_cast<void (*)()>(library.symbol("enableOpenCL"))();
  return reinterpret_cast<void* (*)(const char*)>(library.symbol("loadOpenCLPointer"));
}

// The function that lists the driver's platforms.
void* open_driver(const Driver& driver) {
  if (driver.kind == Driver::Kind::preloaded) {
    call_exported_functions(os::preloaded_function);
    return os::preloaded_function("clGetPlatformIDs");
  }
  const os::Library library(driver.names);
  if (driver.kind == Driver::Kind::system) {
    const auto find = function_finder(library);
    call_exported_functions(find);
    void* const list = find("clGetPlatformIDs");
    if (list == nullptr) fail("it has no function clGetPlatformIDs");
    return list;
  }
  using Lookup = void*(CL_API_CALL*)(const char*);
  constexpr const char* kEntry = "clIcdGetPlatformIDsKHR";
  void* entry = reinterpret_cast<Lookup>(library.symbol("clGetExtensionFunctionAddress"))(kEntry);
  return entry != nullptr ? entry : library.symbol(kEntry);
}

}  // namespace

std::vector<Driver> installed_drivers() {
  if (os::preloaded_function("clGetPlatformIDs") != nullptr) {
    return {{Driver::Kind::preloaded, {"the preloaded OpenCL library"}, {}, "this process"}};
  }
  // Layers are the loader's business.
  if (!os::has_vendor_files() || os::environment("OPENCL_LAYERS")) return {system_library()};

  std::vector<Driver> drivers;
  for (const std::string& name : split(os::environment("OCL_ICD_FILENAMES").value_or(""), ':')) {
    add_driver(drivers, name, "OCL_ICD_FILENAMES");
  }
  add_registered(drivers);
  // This variable is how people keep a driver out, so nothing is added to what it names.
  if (os::environment("OCL_ICD_VENDORS")) return drivers;
  for (const char* name : kWellKnownDrivers) {
    if (find_driver_file(name)) add_driver(drivers, name, kUnregistered);
  }
  // It may be a driver itself, as on Arm boards, or a loader that knows another folder.
  const Driver last_resort = system_library();
  const auto is_installed = [](const std::string& name) { return !!os::find_library(name); };
  if (drivers.empty() && std::ranges::any_of(last_resort.names, is_installed)) return {last_resort};
  return drivers;
}

std::string why_no_driver_is_installed() {
  if (const auto chosen = os::environment("OCL_ICD_VENDORS")) {
    return fmt::format("no OpenCL driver is registered in OCL_ICD_VENDORS={}", *chosen);
  }
  return "no OpenCL loader or driver is installed";
}

std::vector<cl_platform_id> load_platforms(const Driver& driver) {
  note_driver_loaded();
  const auto list = reinterpret_cast<decltype(&::clGetPlatformIDs)>(open_driver(driver));
  return list_ids<cl_platform_id>([&](cl_uint room, cl_platform_id* ids, cl_uint* count) {
    const cl_int status = list(room, ids, count);
    // The second is how Intel's driver says that it found no card.
    if (status != kNoPlatform && status != CL_OUT_OF_HOST_MEMORY) check(status, "clGetPlatformIDs");
  });
}

}  // namespace anygpu::opencl
