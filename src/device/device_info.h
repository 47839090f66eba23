#pragma once

#include <cstdint>
#include <string>

namespace anygpu {

enum class DeviceKind : uint8_t { gpu, cpu, other };

// Instructions with which a subgroup multiplies small matrices of 16-bit floats, and sums in
// float32. NVIDIA's under OpenCL are not among them: those follow from the compute capability.
struct MatrixUnit {
  enum class Kind : uint8_t {
    none,
    cooperative,  // Vulkan's VK_KHR_cooperative_matrix
    wmma,         // AMD's RDNA 3, under OpenCL
    wmma_gfx12,   // AMD's RDNA 4, under OpenCL
    xmx,          // Intel's, under OpenCL
  };

  // The kernels that use it. Each must first pass a known-answer test, and prove faster.
  struct Uses {
    bool products = false;
    bool attention = false;
  };

  Kind kind = Kind::none;
  int rows = 0;
  int columns = 0;
  int depth = 0;
  int subgroup_size = 0;
  bool has_bfloat16 = false;
  Uses float16 = {};
  Uses bfloat16 = {};
};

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
  bool has_narrow_storage = true;  // kernels can store single bytes and 16-bit values
  int64_t memory_bytes = 0;
  int64_t max_buffer_bytes = 0;
  int64_t local_memory_bytes = 0;
  int compute_units = 1;
  int max_group_size = 1;
  int vector_width = 1;         // native, in floats
  int warp_size = 0;            // 0 where the driver does not tell
  int compute_capability = 0;   // of an NVIDIA card under NVIDIA's driver: 86 for 8.6
  bool has_warpgroups = false;  // its wgmma instructions have passed their known-answer test
  MatrixUnit matrix_unit = {};
};

// The part of the memory that tensors may take. The driver and the desktop need the rest.
int64_t memory_budget(const DeviceInfo& device);

// Fails with TooLarge if a buffer is over the limit for one, or over the budget.
void check_allocation(const DeviceInfo& device, int64_t bytes, int64_t bytes_in_use);

// Says what to do about a device that its driver has reset.
std::string lost_device_message(const std::string& name, const std::string& drivers_error);

// The PCI id of its maker, if that is AMD, Intel or NVIDIA. Else 0.
uint32_t pci_vendor_of(const DeviceInfo& device);

// "AMD FirePro D500 (GPU, 3 GiB)".
std::string summary_of(const DeviceInfo& device);

// "opencl1:0 AMD FirePro D500 (GPU, 3 GiB)".
std::string describe(const DeviceInfo& device);

}  // namespace anygpu
