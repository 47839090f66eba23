#pragma once

#include <cstdint>
#include <string>

namespace anygpu {

enum class DeviceKind : uint8_t { gpu, cpu, other };

// What a device says about itself.
struct DeviceInfo {
  std::string id;  // "opencl1:0"
  std::string name;
  std::string vendor;
  std::string platform;
  std::string version;
  std::string driver;
  DeviceKind kind = DeviceKind::other;
  bool shares_host_memory = false;
  bool has_float64 = false;
  int64_t memory_bytes = 0;
  int64_t max_buffer_bytes = 0;
  int64_t local_memory_bytes = 0;
  int compute_units = 1;
  int max_group_size = 1;
  int vector_width = 1;         // native, in floats
  int warp_size = 0;            // 0 where the driver does not tell
  int compute_capability = 0;   // of an NVIDIA card under NVIDIA's driver: 86 for 8.6
  bool has_warpgroups = false;  // its wgmma instructions have passed their known-answer test
};

// The part of the memory that tensors may take. The driver and the desktop need the rest.
int64_t memory_budget(const DeviceInfo& device);

// "AMD FirePro D500 (GPU, 3 GiB)".
std::string summary_of(const DeviceInfo& device);

// "opencl1:0 AMD FirePro D500 (GPU, 3 GiB)".
std::string describe(const DeviceInfo& device);

}  // namespace anygpu
