// What a back end that runs generated kernels implements. The tuner works through it.
#pragma once

#include "codegen/launches.h"
#include "device/backend.h"

namespace anygpu::codegen {

// What happens to a kernel that the driver refuses.
enum class OnRefusal : uint8_t { simplify, fail };

class GpuDevice : public Device {
 public:
  virtual const Dialect& dialect() const = 0;

  // Compiles kernels before they are loaded, which is faster for many at once. A kernel that the
  // driver refuses is no error here.
  virtual void precompile(const std::vector<Launch>& launches) = 0;

  // Like load(), for a plan that was compiled for `target` instead of the device's own.
  virtual std::unique_ptr<Executable> load_for(const GpuTarget& target, const Plan& plan,
                                               const std::vector<Address>& addresses,
                                               OnRefusal on_refusal) = 0;
};

class GpuBackend : public Backend {
 public:
  std::shared_ptr<Device> open(const DeviceInfo& device) const final {
    return open_gpu(device, {});
  }

  // `tilings` replaces the cost model, unless it is empty.
  virtual std::shared_ptr<GpuDevice> open_gpu(const DeviceInfo& device,
                                              GpuTarget::Override tilings) const = 0;
};

}  // namespace anygpu::codegen
