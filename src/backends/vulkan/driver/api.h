// Vulkan's functions, from a loader that is opened at run time.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <vulkan/vulkan_core.h>

namespace anygpu::vulkan {

// clang-format off
#define ANYGPU_VULKAN_FUNCTIONS(X)                                                                 \
  X(vkAllocateCommandBuffers) X(vkAllocateDescriptorSets) X(vkAllocateMemory)                      \
  X(vkBeginCommandBuffer) X(vkBindBufferMemory) X(vkCmdBindDescriptorSets) X(vkCmdBindPipeline)    \
  X(vkCmdCopyBuffer) X(vkCmdDispatch) X(vkCmdPipelineBarrier) X(vkCmdPushConstants)                \
  X(vkCreateBuffer) X(vkCreateCommandPool) X(vkCreateComputePipelines) X(vkCreateDescriptorPool)   \
  X(vkCreateDescriptorSetLayout) X(vkCreateDevice) X(vkCreatePipelineCache)                        \
  X(vkCreatePipelineLayout) X(vkCreateSemaphore) X(vkCreateShaderModule) X(vkDestroyBuffer)        \
  X(vkDestroyCommandPool) X(vkDestroyDescriptorPool) X(vkDestroyDescriptorSetLayout)               \
  X(vkDestroyDevice) X(vkDestroyPipeline) X(vkDestroyPipelineCache) X(vkDestroyPipelineLayout)     \
  X(vkDestroySemaphore) X(vkDestroyShaderModule) X(vkEndCommandBuffer)                             \
  X(vkEnumerateDeviceExtensionProperties) X(vkEnumeratePhysicalDevices) X(vkFreeMemory)            \
  X(vkGetBufferDeviceAddress) X(vkGetBufferMemoryRequirements) X(vkGetDeviceQueue)                 \
  X(vkGetPhysicalDeviceFeatures2) X(vkGetPhysicalDeviceMemoryProperties)                           \
  X(vkGetPhysicalDeviceProperties) X(vkGetPhysicalDeviceProperties2)                               \
  X(vkGetPhysicalDeviceQueueFamilyProperties) X(vkGetPipelineCacheData)                            \
  X(vkGetSemaphoreCounterValue) X(vkMapMemory) X(vkQueueSubmit) X(vkQueueWaitIdle)                 \
  X(vkResetCommandPool) X(vkUpdateDescriptorSets)
// clang-format on

struct Api {
  VkInstance instance = nullptr;
  PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr = nullptr;
#define ANYGPU_DECLARE(name) PFN_##name name = nullptr;
  ANYGPU_VULKAN_FUNCTIONS(ANYGPU_DECLARE)
#undef ANYGPU_DECLARE

  // An extension's function, or null.
  template <typename Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(vkGetInstanceProcAddr(instance, name));
  }
};

// The first call loads all drivers into this process, for good.
const Api& api();

// Fails if `result` is an error. Running out of memory is TooLarge.
void check(VkResult result, std::string_view call);

// All that a function gives which is asked first for its count and then for its items.
template <typename Item, typename Query>
std::vector<Item> enumerate(const Query& query, const Item& blank = {}) {
  uint32_t count = 0;
  query(&count, nullptr);
  std::vector<Item> items(count, blank);
  query(&count, items.data());
  items.resize(count);
  return items;
}

// Links a structure into the chain that begins at `head`.
template <typename Head, typename Link>
void chain(Head& head, Link& link) {
  link.pNext = const_cast<void*>(head.pNext);
  head.pNext = &link;
}

template <typename Object>
struct Destroyer {
  VkDevice device = nullptr;
  void(VKAPI_PTR* destroy)(VkDevice, Object, const VkAllocationCallbacks*) = nullptr;

  void operator()(Object object) const { destroy(device, object, nullptr); }
};

// Owns an object of a device, which must outlive it.
template <typename Object>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Destroyer<Object>>;

}  // namespace anygpu::vulkan
