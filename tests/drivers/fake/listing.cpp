// The platform, its devices, and what they say about themselves.
#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include <unistd.h>

#include "objects.h"

namespace fake {
namespace {

constexpr size_t kPadding = 5000;

cl_platform_id the_platform() {
  static const cl_icd_dispatch* platform = own_dispatch();
  return reinterpret_cast<cl_platform_id>(&platform);
}

std::vector<Object<cl_device_id>>& the_devices() {
  static auto* const devices = [] {
    auto* all = new std::vector<Object<cl_device_id>>;
    for (const Settings& device : device_settings()) all->push_back({.is = &device});
    return all;
  }();
  return *devices;
}

std::string padded(const std::string& text) {
  if (!settings().has("long_strings")) return text;
  return "  " + text + std::string(kPadding, ' ') + std::string(3, '\0');
}

cl_device_type type_of(const Settings& device) {
  if (device.text("type") == "cpu") return CL_DEVICE_TYPE_CPU;
  return device.text("type") == "gpu" ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_ACCELERATOR;
}

std::string extensions_of(const Settings& device) {
  const std::string pci = device.text("pci_query");
  std::string names = "cl_khr_byte_addressable_store " + device.text("extensions");
  if (device.number("fp64") != 0) names += " cl_khr_fp64";
  if (pci == "khr") names += " cl_khr_pci_bus_info";
  if (pci == "amd" || pci == "nv") names += " cl_" + pci + "_device_attribute_query";
  return names;
}

cl_int vendor_info(const Settings& device, cl_device_info name, const Reply& reply) {
  const std::string style = device.text("pci_query");
  const auto bus = static_cast<cl_uint>(device.number("pci_bus"));
  const auto slot = static_cast<cl_uint>(device.has("pci_slot") ? device.number("pci_slot") : 0);
  if (style == "khr" && name == CL_DEVICE_PCI_BUS_INFO_KHR) {
    return reply.value(cl_device_pci_bus_info_khr{0, bus, slot, 0});
  }
  if (style == "amd" && name == 0x4037) {  // CL_DEVICE_TOPOLOGY_AMD: a type, then bus and slot
    std::array<uint8_t, 24> topology{1};
    topology[21] = bus;
    topology[22] = slot;
    return reply.value(topology);
  }
  if (style == "amd" && name == CL_DEVICE_WAVEFRONT_WIDTH_AMD) return reply.value<cl_uint>(64);
  if (style == "nv" && name == CL_DEVICE_WARP_SIZE_NV) return reply.value<cl_uint>(32);
  if (style == "nv" && name == 0x4008) return reply.value(bus);         // CL_DEVICE_PCI_BUS_ID_NV
  if (style == "nv" && name == 0x4009) return reply.value(slot << 3U);  // ..._PCI_SLOT_ID_NV
  if (style == "nv" && name == 0x400A) return reply.value<cl_uint>(0);  // ..._PCI_DOMAIN_ID_NV
  return CL_INVALID_VALUE;
}

cl_int limit_info(const Settings& device, cl_device_info name, const Reply& reply) {
  switch (name) {
    case CL_DEVICE_GLOBAL_MEM_SIZE:
      return reply.value<cl_ulong>(device.number("memory") * kMebibyte);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
      return reply.value<cl_ulong>(device.number("max_buffer") * kMebibyte);
    case CL_DEVICE_LOCAL_MEM_SIZE:
      return reply.value<cl_ulong>(device.number("local_memory") * 1024);
    case CL_DEVICE_LOCAL_MEM_TYPE:
      return reply.value<cl_uint>(device.text("local_type") == "local" ? CL_LOCAL : CL_GLOBAL);
    case CL_DEVICE_MAX_COMPUTE_UNITS:
      return reply.value<cl_uint>(device.number("units"));
    case CL_DEVICE_MAX_CLOCK_FREQUENCY:
      return reply.value<cl_uint>(device.number("clock"));
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
      return reply.value<size_t>(device.number("group"));
    case CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS:
      return reply.value<cl_uint>(3);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES: {
      const size_t width = device.number(device.has("item_size") ? "item_size" : "group");
      const size_t others = type_of(device) == CL_DEVICE_TYPE_CPU ? 1 : width;
      return reply.value(std::array{width, others, others});
    }
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT:
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT:
      return reply.value<cl_uint>(device.number("vector_width"));
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return reply.value<cl_bool>(device.number("unified"));
    default:
      return vendor_info(device, name, reply);
  }
}

}  // namespace
}  // namespace fake

using namespace fake;

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  if (settings().has("crash_when_loaded")) std::raise(SIGSEGV);
  if (count != nullptr) *count = settings().has("no_platform") ? 0 : 1;
  if (settings().has("no_platform")) return CL_PLATFORM_NOT_FOUND_KHR;
  if (room > 0) platforms[0] = the_platform();
  return CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id /*platform*/, cl_platform_info name, size_t room, void* out,
                         size_t* size) {
  const Reply reply{room, out, size};
  switch (name) {
    case CL_PLATFORM_NAME:
      return reply.text(padded(settings().text("platform")));
    case CL_PLATFORM_VENDOR:
      return reply.text(padded(settings().text("vendor")));
    case CL_PLATFORM_VERSION:
      return reply.text(padded("OpenCL " + settings().text("c_version") + " fake"));
    case CL_PLATFORM_PROFILE:
      return reply.text("FULL_PROFILE");
    case CL_PLATFORM_EXTENSIONS:
      return reply.text("cl_khr_icd");
    case CL_PLATFORM_ICD_SUFFIX_KHR:
      return reply.text("FAKE");
    default:
      return CL_INVALID_VALUE;
  }
}

cl_int clGetDeviceIDs(cl_platform_id /*platform*/, cl_device_type type, cl_uint room,
                      cl_device_id* devices, cl_uint* count) {
  note("list");
  if (settings().has("crash_when_listed")) std::raise(SIGSEGV);
  while (settings().has("hang_when_listed")) pause();
  if (settings().has("listing_fails")) return CL_OUT_OF_HOST_MEMORY;
  const bool is_hidden =
      settings().has("no_devices") ||
      (settings().has("needs") && std::getenv(settings().text("needs").c_str()) == nullptr);
  cl_uint found = 0;
  for (auto& device : the_devices()) {
    if (is_hidden || (type_of(*device.is) & type) == 0) continue;
    if (found < room) devices[found] = reinterpret_cast<cl_device_id>(&device);
    ++found;
  }
  if (count != nullptr) *count = found;
  return found > 0 ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

cl_int clGetDeviceInfo(cl_device_id handle, cl_device_info name, size_t room, void* out,
                       size_t* size) {
  const Settings& device = *object(handle).is;
  const Reply reply{room, out, size};
  switch (name) {
    case CL_DEVICE_NAME:
      return reply.text(padded(device.text("name")));
    case CL_DEVICE_VENDOR:
      return reply.text(padded(device.text("vendor")));
    case CL_DRIVER_VERSION:
      return reply.text(padded(device.text("driver")));
    case CL_DEVICE_VERSION:
      return reply.text(padded("OpenCL " + device.text("c_version") + " fake"));
    case CL_DEVICE_OPENCL_C_VERSION:
      return reply.text(padded("OpenCL C " + device.text("c_version")));
    case CL_DEVICE_EXTENSIONS:
      return reply.text(padded(extensions_of(device)));
    case CL_DEVICE_TYPE:
      return reply.value(type_of(device));
    case CL_DEVICE_VENDOR_ID:
      return reply.value<cl_uint>(device.number("vendor_id"));
    case CL_DEVICE_PLATFORM:
      return reply.value(the_platform());
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_ENDIAN_LITTLE:
      return reply.value<cl_bool>(CL_TRUE);
    default:
      return limit_info(device, name, reply);
  }
}
