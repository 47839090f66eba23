// The one place that names the back ends. They do not register themselves, because a static link
// drops every object that nothing refers to.
#include "backends/built_in.h"

#include "backends/cpu/cpu_device.h"
#include "backends/opencl/opencl_device.h"
#include "backends/vulkan/backend.h"

namespace anygpu {

const Registry& built_in_backends() {
  static const Registry registry({&opencl::backend(), &vulkan::backend(), &cpu::backend()});
  return registry;
}

const codegen::GpuBackend* gpu_backend_of(std::string_view id) {
  return dynamic_cast<const codegen::GpuBackend*>(&built_in_backends().backend_of(id));
}

}  // namespace anygpu
