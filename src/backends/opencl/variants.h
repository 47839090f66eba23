// Finds, for each of a plan's kernels, a variant that the driver takes.
#pragma once

#include <functional>

#include "backends/opencl/kernel_library.h"

namespace anygpu::opencl {

struct ReadyLaunch {
  Launch launch;
  Handle<cl_kernel> kernel;
  // Simpler launches that do the same work, for a driver that builds this one and then refuses to
  // run it. Fails if there are none.
  std::function<std::vector<ReadyLaunch>(const std::string& reason)> replace = {};
};

// A launch whose group is too large for its kernel is made again with a smaller one. A launch that
// the driver refuses is made again more simply, with a warning. places[i] is where slot i lives.
std::vector<ReadyLaunch> build_launches(std::shared_ptr<KernelLibrary> library, const Plan& plan,
                                        std::vector<Place> places, const GpuTarget& tuning);

}  // namespace anygpu::opencl
