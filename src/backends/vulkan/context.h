#pragma once

#include "backends/vulkan/driver/physical_device.h"
#include "support/non_copyable.h"

namespace anygpu::vulkan {

// A logical device, and the layout that all kernels share. Every other object keeps it alive.
class Context : NonCopyable {
 public:
  explicit Context(PhysicalDevice physical);

  const PhysicalDevice& physical() const { return physical_; }
  VkDevice device() const { return device_.get(); }
  VkDescriptorSetLayout set_layout() const { return set_layout_.get(); }
  VkPipelineLayout pipeline_layout() const { return pipeline_layout_.get(); }

  // Like vulkan::check(), and explains a lost device.
  void check(VkResult result, std::string_view call) const;

  template <typename Info, typename Object>
  Handle<Object> create(VkResult(VKAPI_PTR* make)(VkDevice, const Info*,
                                                  const VkAllocationCallbacks*, Object*),
                        decltype(Destroyer<Object>::destroy) destroy,
                        const std::type_identity_t<Info>& info, std::string_view call) const {
    Object object = nullptr;
    check(make(device(), &info, nullptr, &object), call);
    return {object, {device(), destroy}};
  }

 private:
  struct DeviceDestroyer {
    void operator()(VkDevice device) const { api().vkDestroyDevice(device, nullptr); }
  };

  PhysicalDevice physical_;
  std::unique_ptr<VkDevice_T, DeviceDestroyer> device_;
  Handle<VkDescriptorSetLayout> set_layout_;
  Handle<VkPipelineLayout> pipeline_layout_;
};

}  // namespace anygpu::vulkan
