#include "backends/vulkan/context.h"

#include "backends/vulkan/driver/newer_extensions.h"
#include "os/process.h"
#include "support/error.h"

namespace anygpu::vulkan {
namespace {

VkDevice create_device(const PhysicalDevice& physical) {
  const DeviceInfo& offers = physical.listed.info;
  const bool has_matrices = offers.matrix_unit.kind != MatrixUnit::Kind::none;
  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  core.features.shaderInt64 = VK_TRUE;
  core.features.shaderFloat64 = offers.has_float64;
  VkPhysicalDeviceVulkan11Features of_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  of_1_1.storageBuffer16BitAccess = offers.has_narrow_storage;
  VkPhysicalDeviceVulkan12Features of_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  of_1_2.storageBuffer8BitAccess = offers.has_narrow_storage;
  of_1_2.bufferDeviceAddress = of_1_2.timelineSemaphore = VK_TRUE;
  of_1_2.shaderFloat16 = of_1_2.vulkanMemoryModel = has_matrices;
  of_1_2.vulkanMemoryModelDeviceScope = has_matrices;  // under that model, atomics need it
  chain(core, of_1_1);
  chain(core, of_1_2);

  std::vector<const char*> extensions;
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT,
      .subgroupSizeControl = VK_TRUE,
      .computeFullSubgroups = VK_TRUE};
  CooperativeMatrixFeatures matrices{.cooperativeMatrix = VK_TRUE};
  Bfloat16Features bfloat16{.shaderBFloat16Type = VK_TRUE,
                            .shaderBFloat16CooperativeMatrix = VK_TRUE};
  if (has_matrices) {
    extensions = {VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, kCooperativeMatrixExtension};
    chain(core, subgroups);
    chain(core, matrices);
  }
  if (offers.matrix_unit.has_bfloat16) {
    extensions.push_back(kBfloat16Extension);
    chain(core, bfloat16);
  }

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = physical.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &core,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = nullptr;
  VkResult result = VK_SUCCESS;
  os::shield_from_signals(  // this starts the driver's threads
      [&] { result = api().vkCreateDevice(physical.handle, &info, nullptr, &device); });
  check(result, "vkCreateDevice");
  return device;
}

}  // namespace

Context::Context(PhysicalDevice physical)
    : physical_(std::move(physical)), device_(create_device(physical_)) {
  const VkDescriptorSetLayoutBinding arguments{0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1,
                                               VK_SHADER_STAGE_COMPUTE_BIT};
  set_layout_ = create(api().vkCreateDescriptorSetLayout, api().vkDestroyDescriptorSetLayout,
                       {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                        .bindingCount = 1,
                        .pBindings = &arguments},
                       "vkCreateDescriptorSetLayout");
  VkDescriptorSetLayout set = set_layout();
  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                   sizeof(uint32_t) * (1 + codegen::glsl::kPushedIntegers)};
  pipeline_layout_ = create(api().vkCreatePipelineLayout, api().vkDestroyPipelineLayout,
                            {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                             .setLayoutCount = 1,
                             .pSetLayouts = &set,
                             .pushConstantRangeCount = 1,
                             .pPushConstantRanges = &pushed},
                            "vkCreatePipelineLayout");
}

void Context::check(VkResult result, std::string_view call) const {
  try {
    vulkan::check(result, call);
  } catch (const Error& error) {
    if (result != VK_ERROR_DEVICE_LOST) throw;
    throw Error(lost_device_message(physical_.listed.info.name, error.what()));
  }
}

}  // namespace anygpu::vulkan
