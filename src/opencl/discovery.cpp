#include "opencl/discovery.h"

#include <algorithm>

#include <CL/cl_ext.h>

#include "support/error.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

template <typename Answer>
Answer property(cl_device_id device, cl_device_info name) {
  return query<Answer>(api().clGetDeviceInfo, device, name);
}

std::string text_property(cl_device_id device, cl_device_info name) {
  return trimmed(query_all<std::string>(api().clGetDeviceInfo, device, name));
}

int64_t bytes_property(cl_device_id device, cl_device_info name) {
  return static_cast<int64_t>(property<cl_ulong>(device, name));
}

int count_property(cl_device_id device, cl_device_info name) {
  return std::max(1, static_cast<int>(property<cl_uint>(device, name)));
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
  const std::string extensions = text_property(device, CL_DEVICE_EXTENSIONS);
  cl_uint size = 0;
  const auto ask = [&](std::string_view extension, cl_device_info name) {
    if (extensions.find(extension) == std::string::npos) return;
    // Some drivers name the extension and still refuse the question.
    api().clGetDeviceInfo.unchecked(device, name, sizeof size, &size, nullptr);
  };
  ask("cl_nv_device_attribute_query", CL_DEVICE_WARP_SIZE_NV);
  ask("cl_amd_device_attribute_query", CL_DEVICE_WAVEFRONT_WIDTH_AMD);
  return static_cast<int>(size);
}

DeviceInfo info_of(cl_device_id device, const std::string& id, const std::string& platform) {
  return {
      .id = id,
      .name = text_property(device, CL_DEVICE_NAME),
      .vendor = text_property(device, CL_DEVICE_VENDOR),
      .platform = platform,
      .version = text_property(device, CL_DEVICE_VERSION),
      .driver = text_property(device, CL_DRIVER_VERSION),
      .kind = kind_of(device),
      .shares_host_memory = property<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE,
      .memory_bytes = bytes_property(device, CL_DEVICE_GLOBAL_MEM_SIZE),
      .max_buffer_bytes = bytes_property(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .local_memory_bytes = bytes_property(device, CL_DEVICE_LOCAL_MEM_SIZE),
      .compute_units = count_property(device, CL_DEVICE_MAX_COMPUTE_UNITS),
      .max_group_size = max_group_size_of(device),
      .vector_width = count_property(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT),
      .warp_size = warp_size_of(device),
  };
}

// The answer of clGetPlatformIDs or clGetDeviceIDs.
template <typename Id, typename Getter, typename... Subject>
std::vector<Id> list_ids(const Getter& getter, Subject... subject) {
  cl_uint count = 0;
  getter(subject..., cl_uint{0}, nullptr, &count);
  std::vector<Id> ids(count);
  if (count > 0) getter(subject..., count, ids.data(), nullptr);
  return ids;
}

template <typename Action>
void noting_problems(Discovery& discovery, Action action) {
  try {
    action();
  } catch (const Error& error) {
    discovery.problems.emplace_back(error.what());
  }
}

void scan_platform(cl_platform_id platform, size_t number, Discovery& discovery) {
  const std::string name = trimmed(query_all<std::string>(api().clGetPlatformInfo, platform,
                                                          cl_platform_info{CL_PLATFORM_NAME}));
  const auto devices = with_context(name, [&] {
    return list_ids<cl_device_id>(api().clGetDeviceIDs, platform,
                                  cl_device_type{CL_DEVICE_TYPE_ALL});
  });
  for (size_t i = 0; i < devices.size(); ++i) {
    const std::string id = fmt::format("opencl{}:{}", number, i);
    noting_problems(discovery, [&] {
      discovery.devices.push_back(
          {platform, devices[i], with_context(id, [&] { return info_of(devices[i], id, name); })});
    });
  }
}

}  // namespace

Discovery discover() {
  Discovery discovery;
  std::vector<cl_platform_id> platforms;
  noting_problems(discovery, [&] { platforms = list_ids<cl_platform_id>(api().clGetPlatformIDs); });
  for (size_t i = 0; i < platforms.size(); ++i) {
    noting_problems(discovery, [&] { scan_platform(platforms[i], i, discovery); });
  }
  return discovery;
}

FoundDevice find_by_id(std::string_view id) {
  for (const FoundDevice& device : discover().devices) {
    if (device.info.id == id) return device;
  }
  fail("no driver lists the device {}", id);
}

}  // namespace anygpu::opencl
