#include "backends/vulkan/driver/api.h"

#include <map>

#include "device/driver_task.h"
#include "os/library.h"
#include "os/process.h"
#include "support/error.h"

namespace anygpu::vulkan {
namespace {

Api load_api() {
  note_driver_loaded();
  Api loaded;
  loaded.vkGetInstanceProcAddr = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      os::Library({os::vulkan_loader_name()}).symbol("vkGetInstanceProcAddr"));
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pApplicationName = "anygpu",
                                      .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  const auto create = loaded.find<PFN_vkCreateInstance>("vkCreateInstance");
  VkResult result = VK_SUCCESS;
  os::shield_from_signals([&] { result = create(&info, nullptr, &loaded.instance); });
  check(result, "vkCreateInstance");
#define ANYGPU_LOAD(name)                       \
  loaded.name = loaded.find<PFN_##name>(#name); \
  if (loaded.name == nullptr) fail("it is older than Vulkan 1.2, and has no {}", #name);
  ANYGPU_VULKAN_FUNCTIONS(ANYGPU_LOAD)
#undef ANYGPU_LOAD
  return loaded;
}

}  // namespace

const Api& api() {
  static const Api loaded = load_api();
  return loaded;
}

void check(VkResult result, std::string_view call) {
  if (result >= VK_SUCCESS) return;
#define MEANING(code, meaning) \
  { code, #code ": " meaning }
  static const std::map<VkResult, std::string_view> kMeanings = {
      MEANING(VK_ERROR_OUT_OF_HOST_MEMORY, "the driver is out of host memory"),
      MEANING(VK_ERROR_OUT_OF_DEVICE_MEMORY, "the device is out of memory; try a smaller batch"),
      MEANING(VK_ERROR_INITIALIZATION_FAILED, "the driver could not set that up"),
      MEANING(VK_ERROR_DEVICE_LOST, "the device was lost or reset"),
      MEANING(VK_ERROR_MEMORY_MAP_FAILED, "the driver could not map a buffer"),
      MEANING(VK_ERROR_LAYER_NOT_PRESENT, "a layer is missing"),
      MEANING(VK_ERROR_EXTENSION_NOT_PRESENT, "the driver lacks an extension that it listed"),
      MEANING(VK_ERROR_FEATURE_NOT_PRESENT, "the driver lacks a feature that it listed"),
      MEANING(VK_ERROR_INCOMPATIBLE_DRIVER, "the Vulkan loader knows no driver that works"),
      MEANING(VK_ERROR_TOO_MANY_OBJECTS, "the driver allows no more of those"),
      MEANING(VK_ERROR_UNKNOWN, "the driver gives no reason"),
  };
#undef MEANING
  const auto known = kMeanings.find(result);
  if (known == kMeanings.end()) fail("{} failed with status {}", call, static_cast<int>(result));
  const std::string message = fmt::format("{} failed with {}", call, known->second);
  if (result == VK_ERROR_OUT_OF_DEVICE_MEMORY) throw TooLarge(message);
  throw Error(message);
}

}  // namespace anygpu::vulkan
