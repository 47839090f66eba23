// Stands in front of the real Vulkan loader, when it is preloaded. FAKE_VULKAN holds words:
//   gpu           the device is an AMD card with memory of its own, on PCI bus 1
//   twins         it is listed twice, without an address
//   no_addresses  it has no buffer device addresses
//   groups=N      it takes at most this many work-groups at a time
//   reverse       launches run backwards between two barriers
//   no_barriers   barriers between kernels are dropped
//   good_submissions=N  it is lost after that many
//   refuse        it refuses shaders that have a barrier
//   slow          each submission takes a second
// As a driver that a manifest names, it crashes.
#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <functional>
#include <span>
#include <thread>

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include "settings.h"

namespace fake {
namespace {

VkInstance instance = nullptr;

const Settings& words() {
  const char* text = std::getenv("FAKE_VULKAN");
  static const Settings kWords = Settings().add(text != nullptr ? text : "");
  return kWords;
}

PFN_vkVoidFunction real_function(const char* name) {
  static const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr"));
  return find(instance, name);
}

#define REAL(name) reinterpret_cast<PFN_##name>(real_function(#name))

template <typename Structure>
Structure* find_in_chain(void* next, VkStructureType type) {
  auto* link = static_cast<VkBaseOutStructure*>(next);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Structure*>(link);
}

VkResult vkEnumeratePhysicalDevices(VkInstance own, uint32_t* count, VkPhysicalDevice* devices) {
  const VkResult result = REAL(vkEnumeratePhysicalDevices)(own, count, devices);
  if (!words().has("twins")) return result;
  *count = 2;
  if (devices != nullptr) devices[1] = devices[0];
  return result;
}

VkResult vkEnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char* layer,
                                              uint32_t* count, VkExtensionProperties* extensions) {
  const VkResult result =
      REAL(vkEnumerateDeviceExtensionProperties)(device, layer, count, extensions);
  if (!words().has("gpu") || words().has("twins")) return result;
  if (extensions != nullptr) extensions[*count] = {VK_EXT_PCI_BUS_INFO_EXTENSION_NAME, 2};
  ++*count;
  return result;
}

void vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties* answer) {
  REAL(vkGetPhysicalDeviceProperties)(device, answer);
  if (words().has("groups")) answer->limits.maxComputeWorkGroupCount[0] = words().number("groups");
  if (!words().has("gpu")) return;
  answer->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  answer->vendorID = 0x1002;
  std::ranges::copy("Fake Vulkan GPU", &answer->deviceName[0]);
}

void vkGetPhysicalDeviceProperties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* answer) {
  REAL(vkGetPhysicalDeviceProperties2)(device, answer);
  if (auto* place = find_in_chain<VkPhysicalDevicePCIBusInfoPropertiesEXT>(
          answer->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PCI_BUS_INFO_PROPERTIES_EXT)) {
    place->pciBus = 1;
  }
}

void vkGetPhysicalDeviceFeatures2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* answer) {
  REAL(vkGetPhysicalDeviceFeatures2)(device, answer);
  auto* features = find_in_chain<VkPhysicalDeviceVulkan12Features>(
      answer->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  if (features != nullptr && words().has("no_addresses")) features->bufferDeviceAddress = VK_FALSE;
}

VkResult vkCreateShaderModule(VkDevice device, const VkShaderModuleCreateInfo* info,
                              const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  constexpr uint32_t kControlBarrier = 4U << 16U | 224U;  // its length and its opcode
  const std::span code(info->pCode, info->codeSize / sizeof(uint32_t));
  if (words().has("refuse") && std::ranges::count(code, kControlBarrier) > 0)
    return VK_ERROR_UNKNOWN;
  return REAL(vkCreateShaderModule)(device, info, allocator, module);
}

VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo* work, VkFence fence) {
  static std::atomic<uint64_t> submissions = 0;
  if (words().exceeds("good_submissions", ++submissions)) return VK_ERROR_DEVICE_LOST;
  if (words().has("slow")) std::this_thread::sleep_for(std::chrono::seconds(1));
  return REAL(vkQueueSubmit)(queue, count, work, fence);
}

// The commands of each launch since the last barrier. A launch begins by binding its pipeline.
thread_local std::map<VkCommandBuffer, std::vector<std::vector<std::function<void()>>>> held_back;

void record_held_back(VkCommandBuffer commands) {
  auto launches = std::move(held_back[commands]);
  held_back.erase(commands);
  if (words().has("reverse")) std::ranges::reverse(launches);
  for (const auto& launch : launches) {
    for (const auto& command : launch) command();
  }
}

void vkCmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
  held_back[commands].push_back({[=] { REAL(vkCmdBindPipeline)(commands, point, pipeline); }});
}

void vkCmdBindDescriptorSets(VkCommandBuffer commands, VkPipelineBindPoint point,
                             VkPipelineLayout layout, uint32_t first, uint32_t /*count*/,
                             const VkDescriptorSet* sets, uint32_t /*offset_count*/,
                             const uint32_t* offsets) {
  held_back[commands].back().emplace_back([=, set = sets[0], offset = offsets[0]] {
    REAL(vkCmdBindDescriptorSets)(commands, point, layout, first, 1, &set, 1, &offset);
  });
}

void vkCmdPushConstants(VkCommandBuffer commands, VkPipelineLayout layout,
                        VkShaderStageFlags stages, uint32_t offset, uint32_t size,
                        const void* values) {
  const std::string bytes(static_cast<const char*>(values), size);
  held_back[commands].back().emplace_back([=] {
    REAL(vkCmdPushConstants)(commands, layout, stages, offset, size, bytes.data());
  });
}

void vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  if (words().exceeds("groups", x)) std::abort();
  held_back[commands].back().emplace_back([=] { REAL(vkCmdDispatch)(commands, x, y, z); });
}

template <typename... Barriers>
void vkCmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags before, Barriers... rest) {
  if (words().has("no_barriers") && before == VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT) return;
  record_held_back(commands);
  REAL(vkCmdPipelineBarrier)(commands, before, rest...);
}

VkResult vkEndCommandBuffer(VkCommandBuffer commands) {
  record_held_back(commands);
  return REAL(vkEndCommandBuffer)(commands);
}

PFN_vkVoidFunction function_named(const char* name) {
#define FAKED(function) \
  { #function, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##function>(function)) }
  static const std::map<std::string, PFN_vkVoidFunction> kFaked = {
      FAKED(vkEnumeratePhysicalDevices),
      FAKED(vkEnumerateDeviceExtensionProperties),
      FAKED(vkGetPhysicalDeviceProperties),
      FAKED(vkGetPhysicalDeviceProperties2),
      FAKED(vkGetPhysicalDeviceFeatures2),
      FAKED(vkCreateShaderModule),
      FAKED(vkQueueSubmit),
      FAKED(vkCmdBindPipeline),
      FAKED(vkCmdBindDescriptorSets),
      FAKED(vkCmdPushConstants),
      FAKED(vkCmdDispatch),
      FAKED(vkCmdPipelineBarrier),
      FAKED(vkEndCommandBuffer)};
  return kFaked.contains(name) ? kFaked.at(name) : real_function(name);
}

}  // namespace
}  // namespace fake

extern "C" PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  if (instance != nullptr) fake::instance = instance;
  return fake::function_named(name);
}

extern "C" VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* /*version*/) {
  std::raise(SIGSEGV);
  return VK_ERROR_INCOMPATIBLE_DRIVER;
}
