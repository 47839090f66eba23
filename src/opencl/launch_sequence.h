#pragma once

#include "device/device.h"
#include "opencl/kernels/launches.h"
#include "opencl/queue.h"

namespace anygpu::opencl {

// Launches whose arguments are set once, so that replaying them only enqueues.
class LaunchSequence final : public Executable {
 public:
  // kernels[i] serves launches[i], whose buffer numbers index `buffers`.
  LaunchSequence(std::shared_ptr<Queue> queue, std::vector<Launch> launches,
                 std::vector<Handle<cl_kernel>> kernels,
                 std::vector<std::shared_ptr<Buffer>> buffers);

  void run() override;
  int launch_count() const override { return static_cast<int>(steps_.size()); }
  std::vector<LaunchTime> profile() override;

 private:
  struct Step {
    Launch launch;
    Handle<cl_kernel> kernel;
    Handle<cl_mem> table;
  };

  void bind_arguments(Step& step) const;
  void enqueue(const Step& step);
  double seconds_per_launch(const Step& step, int repeats);

  std::shared_ptr<Queue> queue_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  std::vector<Step> steps_;
};

}  // namespace anygpu::opencl
