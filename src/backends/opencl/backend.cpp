#include <fmt/core.h>

#include "backends/opencl/driver/discovery.h"
#include "backends/opencl/driver/probe_cache.h"
#include "backends/opencl/opencl_device.h"

namespace anygpu::opencl {
namespace {

class OpenClBackend final : public codegen::GpuBackend {
 public:
  std::string_view name() const override { return "OpenCL"; }

  DeviceList list() const override {
    DeviceList list{.problems = discovered().problems};
    for (const KnownDevice& device : discovered().devices) {
      list.devices.push_back({device.info, device.same_card_as, device.pci_address});
    }
    for (const auto& [driver, report] : discovered().drivers) {
      if (report.is_broken) list.broken_drivers.push_back(report.problems.at(0));
    }
    return list;
  }

  std::optional<std::string> driver_fingerprint(std::string_view id) const override {
    const KnownDevice& known = discovered().device(id);
    return fmt::format("{}\n{}\n{}\n{}\n{}", describe(known.info), known.pci_address,
                       known.info.version, known.info.driver,
                       identity_of(discovered().drivers[known.driver_index].driver));
  }

  std::shared_ptr<codegen::GpuDevice> open_gpu(
      const DeviceInfo& device, codegen::GpuTarget::Override tilings) const override {
    return open_device(device, std::move(tilings));
  }
};

}  // namespace

const codegen::GpuBackend& backend() {
  static const OpenClBackend instance;
  return instance;
}

}  // namespace anygpu::opencl
