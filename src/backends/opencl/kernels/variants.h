// Builds a plan's kernels, in variants that the driver takes.
#pragma once

#include <functional>

#include "backends/opencl/kernels/kernel_library.h"
#include "codegen/gpu_backend.h"

namespace anygpu::opencl {

using codegen::GpuTarget;

struct ReadyLaunch {
  Launch launch;
  Handle<cl_kernel> kernel;
  // Simpler launches that do the same work, for a driver that builds this one and then refuses to
  // run it. Fails if there are none.
  std::function<std::vector<ReadyLaunch>(const std::string& reason)> replace = {};
};

// With OnRefusal::simplify, a launch whose work-group is too large is generated again with a
// smaller one, and a launch that the driver refuses is generated again in a simpler form, with a
// warning. places[i] is where slot i lives.
std::vector<ReadyLaunch> build_launches(const std::shared_ptr<KernelLibrary>& library,
                                        const Plan& plan, std::vector<Place> places,
                                        const GpuTarget& target, codegen::OnRefusal on_refusal);

}  // namespace anygpu::opencl
