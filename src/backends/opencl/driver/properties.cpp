#include "backends/opencl/driver/properties.h"

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

// A query that an extension adds. Not every release of the headers has them all.
struct ExtensionQuery {
  std::string_view extension;
  cl_device_info name;
};

constexpr ExtensionQuery kPciBusInfo = {"cl_khr_pci_bus_info", 0x410F};
constexpr ExtensionQuery kNvidiaWarpSize = {"cl_nv_device_attribute_query", 0x4003};
constexpr ExtensionQuery kNvidiaMajor = {kNvidiaWarpSize.extension, 0x4000};
constexpr ExtensionQuery kNvidiaMinor = {kNvidiaWarpSize.extension, 0x4001};
constexpr ExtensionQuery kNvidiaPciBus = {kNvidiaWarpSize.extension, 0x4008};
constexpr ExtensionQuery kNvidiaPciSlot = {kNvidiaWarpSize.extension, 0x4009};
constexpr ExtensionQuery kNvidiaPciDomain = {kNvidiaWarpSize.extension, 0x400A};
constexpr ExtensionQuery kAmdWavefrontWidth = {"cl_amd_device_attribute_query", 0x4043};
constexpr ExtensionQuery kAmdTopology = {kAmdWavefrontWidth.extension, 0x4037};
constexpr std::string_view kIntelMatrices = "cl_intel_subgroup_matrix_multiply_accumulate";
constexpr cl_device_info kIntelSubgroupSizes = 0x4108;

// It came with OpenCL 1.2, whose names our headers leave out.
constexpr cl_device_fp_config kCorrectlyRoundedDivideSqrt = 1U << 7U;

struct AmdTopology {
  static constexpr cl_uint kPciExpress = 1;
  cl_uint type;
  std::array<cl_uchar, 17> unused;
  cl_uchar bus, device, function;
};

template <typename Answer>
Answer property(cl_device_id device, cl_device_info name) {
  return query<Answer>(api().clGetDeviceInfo, device, name);
}

std::string text_property(cl_device_id device, cl_device_info name) {
  return printable(trimmed(query_all<std::string>(api().clGetDeviceInfo, device, name)));
}

template <typename Answer>
std::optional<Answer> optional_property(cl_device_id device, cl_device_info name) {
  Answer answer{};
  const cl_int status =
      api().clGetDeviceInfo.unchecked(device, name, sizeof answer, &answer, nullptr);
  return status == CL_SUCCESS ? std::optional(answer) : std::nullopt;
}

// Some drivers name an extension and still refuse its queries.
template <typename Answer = cl_uint>
std::optional<Answer> extension_property(cl_device_id device, const ExtensionQuery& wanted) {
  const std::string extensions = text_property(device, CL_DEVICE_EXTENSIONS);
  if (extensions.find(wanted.extension) == std::string::npos) return std::nullopt;
  return optional_property<Answer>(device, wanted.name);
}

int64_t bytes_property(cl_device_id device, cl_device_info name) {
  return static_cast<int64_t>(property<cl_ulong>(device, name));
}

int count_property(cl_device_id device, cl_device_info name) {
  return std::max(1, static_cast<int>(optional_property<cl_uint>(device, name).value_or(1)));
}

DeviceKind kind_of(cl_device_id device) {
  const auto type = property<cl_device_type>(device, CL_DEVICE_TYPE);
  if ((type & CL_DEVICE_TYPE_GPU) != 0) return DeviceKind::gpu;
  return (type & CL_DEVICE_TYPE_CPU) != 0 ? DeviceKind::cpu : DeviceKind::other;
}

// Our groups are one-dimensional, so the first dimension's limit counts too.
int max_group_size_of(cl_device_id device) {
  auto limits = query_all<std::vector<size_t>>(api().clGetDeviceInfo, device,
                                               cl_device_info{CL_DEVICE_MAX_WORK_ITEM_SIZES});
  limits.resize(1, 1);
  return static_cast<int>(
      std::min(limits[0], property<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE)));
}

int warp_size_of(cl_device_id device) {
  return static_cast<int>(
      extension_property(device, kNvidiaWarpSize)
          .value_or(extension_property(device, kAmdWavefrontWidth).value_or(0)));
}

// Only AMD's own driver names a device by its instruction set, and only it has the built-ins.
// Intel's instruction works on the device's smallest subgroups.
MatrixUnit matrix_unit_of(cl_device_id device, const DeviceInfo& info) {
  using Kind = MatrixUnit::Kind;
  if (info.warp_size == 32 && (info.name.starts_with("gfx11") || info.name.starts_with("gfx120"))) {
    return {info.name.starts_with("gfx11") ? Kind::wmma : Kind::wmma_gfx12, 16, 16, 16, 32, true};
  }
  if (!contains_ignoring_case(text_property(device, CL_DEVICE_EXTENSIONS), kIntelMatrices))
    return {};
  std::array<size_t, 8> sizes = {};
  api().clGetDeviceInfo.unchecked(device, kIntelSubgroupSizes, sizeof sizes, sizes.data(), nullptr);
  for (const int size : {8, 16}) {
    if (std::ranges::count(sizes, size) > 0) return {Kind::xmx, 8, size, 16, size, true};
  }
  return {};
}

std::string pci_address(cl_uint domain, cl_uint bus, cl_uint device, cl_uint function) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

}  // namespace

DeviceInfo info_of(cl_device_id device) {
  DeviceInfo info;
  info.name = text_property(device, CL_DEVICE_NAME);
  info.vendor = text_property(device, CL_DEVICE_VENDOR);
  info.version = text_property(device, CL_DEVICE_VERSION);
  info.driver = text_property(device, CL_DRIVER_VERSION);
  info.kind = kind_of(device);
  info.shares_host_memory =
      optional_property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY).value_or(0) != CL_FALSE;
  info.has_float64 =
      contains_ignoring_case(text_property(device, CL_DEVICE_EXTENSIONS), "cl_khr_fp64");
  info.memory_bytes = bytes_property(device, CL_DEVICE_GLOBAL_MEM_SIZE);
  info.max_buffer_bytes = bytes_property(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  info.local_memory_bytes = bytes_property(device, CL_DEVICE_LOCAL_MEM_SIZE);
  info.compute_units = count_property(device, CL_DEVICE_MAX_COMPUTE_UNITS);
  info.max_group_size = max_group_size_of(device);
  info.vector_width = count_property(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  info.warp_size = warp_size_of(device);
  info.compute_capability =
      static_cast<int>(extension_property(device, kNvidiaMajor).value_or(0) * 10 +
                       extension_property(device, kNvidiaMinor).value_or(0));
  info.matrix_unit = matrix_unit_of(device, info);
  return info;
}

bool can_round_division(cl_device_id device) {
  const auto offers = optional_property<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  return (offers.value_or(0) & kCorrectlyRoundedDivideSqrt) != 0;
}

std::string pci_address_of(cl_device_id device) {
  if (const auto parts = extension_property<std::array<cl_uint, 4>>(device, kPciBusInfo)) {
    return std::apply(pci_address, *parts);
  }
  if (const auto bus = extension_property(device, kNvidiaPciBus)) {
    const cl_uint slot = extension_property(device, kNvidiaPciSlot).value_or(0);
    return pci_address(extension_property(device, kNvidiaPciDomain).value_or(0), *bus, slot >> 3U,
                       slot & 7U);
  }
  const auto place = extension_property<AmdTopology>(device, kAmdTopology);
  if (!place || place->type != AmdTopology::kPciExpress) return {};
  return pci_address(0, place->bus, place->device, place->function);
}

}  // namespace anygpu::opencl
