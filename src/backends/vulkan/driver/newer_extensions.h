// VK_KHR_cooperative_matrix and VK_KHR_shader_bfloat16, which are newer than some distributions'
// headers.
#pragma once

#include "backends/vulkan/driver/api.h"

namespace anygpu::vulkan {

constexpr const char* kCooperativeMatrixExtension = "VK_KHR_cooperative_matrix";
constexpr const char* kBfloat16Extension = "VK_KHR_shader_bfloat16";

struct CooperativeMatrixFeatures {
  uint32_t sType = 1000506000;
  void* pNext = nullptr;
  VkBool32 cooperativeMatrix = VK_FALSE;
  VkBool32 cooperativeMatrixRobustBufferAccess = VK_FALSE;
};

struct Bfloat16Features {
  uint32_t sType = 1000141000;
  void* pNext = nullptr;
  VkBool32 shaderBFloat16Type = VK_FALSE;
  VkBool32 shaderBFloat16DotProduct = VK_FALSE;
  VkBool32 shaderBFloat16CooperativeMatrix = VK_FALSE;
};

enum class ComponentType : uint32_t { float16 = 0, float32 = 1, bfloat16 = 1000141000 };

struct CooperativeMatrixProperties {
  static constexpr uint32_t kSubgroupScope = 3;

  uint32_t sType = 1000506001;
  void* pNext = nullptr;
  uint32_t MSize = 0;
  uint32_t NSize = 0;
  uint32_t KSize = 0;
  ComponentType AType = {};
  ComponentType BType = {};
  ComponentType CType = {};
  ComponentType ResultType = {};
  VkBool32 saturatingAccumulation = VK_FALSE;
  uint32_t scope = 0;
};

using GetCooperativeMatrixProperties = VkResult(VKAPI_PTR*)(VkPhysicalDevice, uint32_t*,
                                                            CooperativeMatrixProperties*);

}  // namespace anygpu::vulkan
