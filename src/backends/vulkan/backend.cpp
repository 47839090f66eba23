#include "backends/vulkan/backend.h"

#include "backends/vulkan/driver/discovery.h"
#include "backends/vulkan/vulkan_device.h"
#include "support/error.h"

namespace anygpu::vulkan {
namespace {

class VulkanBackend final : public codegen::GpuBackend {
 public:
  std::string_view name() const override { return "Vulkan"; }
  DeviceList list() const override { return discovered().list; }

  std::optional<std::string> driver_fingerprint(std::string_view id) const override {
    const ListedDevice& known = discovered().device(id);
    return fmt::format("{}\n{}\n{}\n{}\n{}", describe(known.info), known.pci_address,
                       known.info.version, known.info.driver, discovered().identity);
  }

  std::shared_ptr<codegen::GpuDevice> open_gpu(
      const DeviceInfo& device, codegen::GpuTarget::Override tilings) const override {
    return with_context("cannot open " + describe(device), [&] {
      return open_device(find_by_id(device.id), device, std::move(tilings));
    });
  }
};

}  // namespace

const Backend& backend() {
  static const VulkanBackend instance;
  return instance;
}

}  // namespace anygpu::vulkan
