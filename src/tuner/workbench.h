// Checks and times variants of single products.
#pragma once

#include <chrono>

#include "backends/opencl/kernel_library.h"
#include "backends/opencl/uploader.h"
#include "device/device.h"

namespace anygpu::tuner {

using Clock = std::chrono::steady_clock;

struct Experiment {
  // A product that is not split. Each operand is an input of its own, or a view of one.
  Value product;
  // The first is the default: it gives the right answer, and may be simplified as in any program.
  std::vector<opencl::Tiling> tilings;
};

struct Trial {
  opencl::Tiling tiling;
  double seconds = 0;        // of the product, and of adding its parts
  std::string problem = {};  // why it is unusable; empty if it gave the default's result
};

// The first trial, unless a usable one is clearly faster.
const Trial& best_of(const std::vector<Trial>& trials);

class Workbench {
 public:
  explicit Workbench(const DeviceInfo& device);

  // Only saves time: many kernels build faster together than one by one.
  void build(const std::vector<Experiment>& experiments);

  // One trial for each tiling, in their order, but none is begun after `deadline`. Fails if the
  // default does.
  std::vector<Trial> run(const Experiment& experiment,
                         Clock::time_point deadline = Clock::time_point::max());

 private:
  struct Variant;
  using Buffers = std::vector<std::shared_ptr<Buffer>>;

  Workbench(DeviceInfo device, const opencl::FoundDevice& found);

  Variant plan(const Value& product, const opencl::Tiling& tiling) const;
  std::shared_ptr<Buffer> allocate(int64_t bytes) const;
  std::unique_ptr<Executable> load(const Variant& variant, Buffers buffers, bool may_change);
  void compute(Executable& executable, const Buffer& result, std::vector<float>& values);

  DeviceInfo device_;
  std::shared_ptr<opencl::Queue> queue_;
  opencl::Uploader uploader_;
  std::shared_ptr<opencl::KernelLibrary> library_;
};

}  // namespace anygpu::tuner
