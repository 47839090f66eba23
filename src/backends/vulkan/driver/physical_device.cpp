#include "backends/vulkan/driver/physical_device.h"

#include <algorithm>

#include "backends/vulkan/driver/newer_extensions.h"
#include "os/graphics_cards.h"
#include "os/machine.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::vulkan {
namespace {

// Each gives one structure, which is left as it is unless the device has `extension`.
template <typename Properties>
Properties properties_of(const PhysicalDevice& device, Properties wanted,
                         std::string_view extension = {}) {
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &wanted};
  if (extension.empty() || device.extensions.contains(extension)) {
    api().vkGetPhysicalDeviceProperties2(device.handle, &all);
  }
  return wanted;
}

template <typename Features>
Features features_of(const PhysicalDevice& device, Features wanted,
                     std::string_view extension = {}) {
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &wanted};
  if (extension.empty() || device.extensions.contains(extension)) {
    api().vkGetPhysicalDeviceFeatures2(device.handle, &all);
  }
  return wanted;
}

std::string vendor_name(uint32_t vendor) {
  static const std::map<uint32_t, std::string> kNames = {
      {os::kAmd, "AMD"},    {os::kIntel, "Intel"},   {os::kNvidia, "NVIDIA"},
      {0x106b, "Apple"},    {0x13b5, "ARM"},         {0x5143, "Qualcomm"},
      {0x14e4, "Broadcom"}, {0x1010, "Imagination"}, {VK_VENDOR_ID_MESA, "Mesa"}};
  const auto known = kNames.find(vendor);
  return known != kNames.end() ? known->second : fmt::format("vendor {:04x}", vendor);
}

DeviceKind kind_of(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return DeviceKind::cpu;
  return type == VK_PHYSICAL_DEVICE_TYPE_OTHER ? DeviceKind::other : DeviceKind::gpu;
}

// Only NVIDIA and AMD tell. The guess is low, because the watchdog's limit follows from it.
int compute_units_of(const PhysicalDevice& device, const DeviceInfo& info) {
  const auto nvidia =
      properties_of(device,
                    VkPhysicalDeviceShaderSMBuiltinsPropertiesNV{
                        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV},
                    VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME);
  const auto amd = properties_of(device,
                                 VkPhysicalDeviceShaderCorePropertiesAMD{
                                     VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD},
                                 VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME);
  const uint32_t told =
      std::max(nvidia.shaderSMCount, amd.shaderEngineCount * amd.shaderArraysPerEngineCount *
                                         amd.computeUnitsPerShaderArray);
  if (told > 0) return static_cast<int>(told);
  if (info.kind == DeviceKind::cpu) return static_cast<int>(os::usable_processors());
  return info.shares_host_memory ? 12 : 32;
}

std::string pci_address_of(const PhysicalDevice& device) {
  if (!device.extensions.contains(VK_EXT_PCI_BUS_INFO_EXTENSION_NAME)) return {};
  const auto place =
      properties_of(device, VkPhysicalDevicePCIBusInfoPropertiesEXT{
                                VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT});
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", place.pciDomain, place.pciBus, place.pciDevice,
                     place.pciFunction);
}

// AMD's matrix instructions are fastest in subgroups of 32, and Intel's in its smallest. 0 if a
// kernel cannot ask for a size.
int matrix_subgroup_size(const PhysicalDevice& device) {
  constexpr std::string_view kControl = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
  const auto control =
      features_of(device,
                  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT{
                      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT},
                  kControl);
  const auto sizes =
      properties_of(device,
                    VkPhysicalDeviceSubgroupSizeControlPropertiesEXT{
                        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES_EXT},
                    kControl);
  const bool can_ask = control.subgroupSizeControl && control.computeFullSubgroups &&
                       (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  return can_ask ? static_cast<int>(sizes.minSubgroupSize) : 0;
}

// The largest shape that the generators can tile.
MatrixUnit matrix_unit_of(const PhysicalDevice& device) {
  const int subgroup_size = matrix_subgroup_size(device);
  const auto query = api().find<GetCooperativeMatrixProperties>(
      "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  if (query == nullptr || subgroup_size == 0 ||
      !features_of(device, CooperativeMatrixFeatures(), kCooperativeMatrixExtension)
           .cooperativeMatrix) {
    return {};
  }
  const auto shapes = enumerate<CooperativeMatrixProperties>(
      [&](uint32_t* count, auto items) { query(device.handle, count, items); });
  const auto offers = [&](ComponentType type, const MatrixUnit& unit) {
    return std::ranges::any_of(shapes, [&](const CooperativeMatrixProperties& shape) {
      return std::tuple<int, int, int>(shape.MSize, shape.NSize, shape.KSize) ==
                 std::tie(unit.rows, unit.columns, unit.depth) &&
             shape.AType == type && shape.BType == type && shape.CType == ComponentType::float32 &&
             shape.ResultType == ComponentType::float32 && shape.scope == shape.kSubgroupScope;
    });
  };
  const auto bfloat16 = features_of(device, Bfloat16Features(), kBfloat16Extension);
  for (const auto& [rows, columns, depth] :
       {std::tuple{16, 16, 16}, {8, 16, 16}, {8, 8, 16}, {8, 8, 8}}) {
    MatrixUnit unit{MatrixUnit::Kind::cooperative, rows, columns, depth, subgroup_size};
    if (rows > subgroup_size || !offers(ComponentType::float16, unit)) continue;
    unit.has_bfloat16 =
        bfloat16.shaderBFloat16CooperativeMatrix && offers(ComponentType::bfloat16, unit);
    return unit;
  }
  return {};
}

uint32_t largest_device_heap(const VkPhysicalDeviceMemoryProperties& memory) {
  const std::span heaps(&memory.memoryHeaps[0], memory.memoryHeapCount);
  const auto merit = [](const VkMemoryHeap& heap) {
    return std::pair(heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT, heap.size);
  };
  return static_cast<uint32_t>(std::ranges::max_element(heaps, {}, merit) - heaps.begin());
}

// A queue without graphics leaves the desktop's own one free.
uint32_t compute_family_of(VkPhysicalDevice device) {
  const auto families = enumerate<VkQueueFamilyProperties>([&](uint32_t* count, auto items) {
    api().vkGetPhysicalDeviceQueueFamilyProperties(device, count, items);
  });
  for (const VkQueueFlags unwanted : {VkQueueFlags{VK_QUEUE_GRAPHICS_BIT}, VkQueueFlags{0}}) {
    for (uint32_t i = 0; i < families.size(); ++i) {
      const VkQueueFlags flags = families[i].queueFlags;
      if ((flags & VK_QUEUE_COMPUTE_BIT) != 0 && (flags & unwanted) == 0) return i;
    }
  }
  fail("it has no queue for computing");
}

void read_features(PhysicalDevice& device) {
  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features of_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features of_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  chain(core, of_1_1);
  chain(core, of_1_2);
  api().vkGetPhysicalDeviceFeatures2(device.handle, &core);
  if (!of_1_2.bufferDeviceAddress) fail("its driver offers no buffer device addresses");
  if (!core.features.shaderInt64) fail("its driver offers no 64-bit integers");
  DeviceInfo& info = device.listed.info;
  info.has_float64 = core.features.shaderFloat64 != VK_FALSE;
  info.has_narrow_storage = of_1_1.storageBuffer16BitAccess && of_1_2.storageBuffer8BitAccess;
  device.features.has_narrow_storage = info.has_narrow_storage;
  if (of_1_2.vulkanMemoryModel && of_1_2.vulkanMemoryModelDeviceScope && of_1_2.shaderFloat16) {
    info.matrix_unit = matrix_unit_of(device);
  }
}

void read_properties(PhysicalDevice& device, const VkPhysicalDeviceProperties& core) {
  const auto of_1_1 = properties_of(
      device,
      VkPhysicalDeviceVulkan11Properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES});
  const auto of_1_2 = properties_of(
      device,
      // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the driver fills it in
      VkPhysicalDeviceVulkan12Properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES});
  device.limits = core.limits;
  api().vkGetPhysicalDeviceMemoryProperties(device.handle, &device.memory);
  device.heap = largest_device_heap(device.memory);
  device.queue_family = compute_family_of(device.handle);
  device.features.preserves_float32 = of_1_2.shaderSignedZeroInfNanPreserveFloat32 != VK_FALSE;
  device.features.preserves_float64 = of_1_2.shaderSignedZeroInfNanPreserveFloat64 != VK_FALSE;
  // Denormals would halve the speed of AMD's GCN, whose subgroups all have 64 work-items.
  const bool may_be_gcn = core.vendorID == os::kAmd && matrix_subgroup_size(device) != 32;
  device.features.keeps_denormals =
      of_1_2.shaderDenormPreserveFloat32 && !may_be_gcn &&
      of_1_2.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  device.listed.pci_address = pci_address_of(device);

  DeviceInfo& info = device.listed.info;
  info.vendor = vendor_name(core.vendorID);
  info.platform = printable(trimmed(&of_1_2.driverName[0]));
  info.driver = printable(trimmed(&of_1_2.driverInfo[0]));
  info.kind = kind_of(core.deviceType);
  info.shares_host_memory = core.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ||
                            core.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  info.memory_bytes = static_cast<int64_t>(device.memory.memoryHeaps[device.heap].size);
  // Many drivers count a buffer's size in 32 bits, whatever they allocate.
  constexpr VkDeviceSize kLargestBuffer = (VkDeviceSize{4} << 30) - (2 << 20);
  info.max_buffer_bytes = static_cast<int64_t>(
      std::min<VkDeviceSize>({of_1_1.maxMemoryAllocationSize, VkDeviceSize(info.memory_bytes),
                              core.vendorID == os::kNvidia ? VK_WHOLE_SIZE : kLargestBuffer}));
  info.local_memory_bytes = core.limits.maxComputeSharedMemorySize;
  info.compute_units = compute_units_of(device, info);
  info.max_group_size = static_cast<int>(
      std::min(core.limits.maxComputeWorkGroupInvocations, core.limits.maxComputeWorkGroupSize[0]));
  info.vector_width = 4;
  // Intel also says 32, but then has few registers.
  if (core.vendorID == os::kNvidia || core.vendorID == os::kAmd) {
    info.warp_size = static_cast<int>(of_1_1.subgroupSize);
  }
}

PhysicalDevice examined(VkPhysicalDevice handle, const VkPhysicalDeviceProperties& core) {
  PhysicalDevice device{handle};
  DeviceInfo& info = device.listed.info;
  info.name = printable(trimmed(&core.deviceName[0]));
  info.version =
      fmt::format("Vulkan {}.{}.{}", VK_API_VERSION_MAJOR(core.apiVersion),
                  VK_API_VERSION_MINOR(core.apiVersion), VK_API_VERSION_PATCH(core.apiVersion));
  if (core.apiVersion < VK_API_VERSION_1_2) fail("it has {}, and anygpu needs 1.2", info.version);
  for (const auto& extension : enumerate<VkExtensionProperties>([&](uint32_t* count, auto items) {
         api().vkEnumerateDeviceExtensionProperties(handle, nullptr, count, items);
       })) {
    device.extensions.emplace(&extension.extensionName[0]);
  }
  read_features(device);
  read_properties(device, core);
  return device;
}

}  // namespace

bool are_alike(const ListedDevice& a, const ListedDevice& b) {
  return std::tie(a.info.name, a.info.platform, a.info.driver, a.pci_address) ==
         std::tie(b.info.name, b.info.platform, b.info.driver, b.pci_address);
}

std::vector<PhysicalDevice> physical_devices(std::vector<std::string>& problems) {
  std::vector<PhysicalDevice> devices;
  const auto list = [](uint32_t* count, VkPhysicalDevice* items) {
    const VkResult result = api().vkEnumeratePhysicalDevices(api().instance, count, items);
    // That is how the loader says that no driver has found a card.
    if (result != VK_ERROR_INITIALIZATION_FAILED) check(result, "vkEnumeratePhysicalDevices");
  };
  for (VkPhysicalDevice handle : enumerate<VkPhysicalDevice>(list)) {
    VkPhysicalDeviceProperties core{};
    api().vkGetPhysicalDeviceProperties(handle, &core);
    try {
      PhysicalDevice device = examined(handle, core);
      device.listed.device_index = static_cast<int>(std::ranges::count_if(
          devices, [&](const auto& other) { return are_alike(other.listed, device.listed); }));
      devices.push_back(std::move(device));
    } catch (const Error& error) {
      problems.push_back(fmt::format("Vulkan's {} is left out: {}",
                                     printable(trimmed(&core.deviceName[0])), error.what()));
    }
  }
  return devices;
}

}  // namespace anygpu::vulkan
