#pragma once

#include "backends/opencl/kernels/variants.h"
#include "backends/opencl/queue.h"
#include "device/device.h"
#include "graph/call.h"

namespace anygpu::opencl {

// Launches whose arguments are set once, so that replaying them only enqueues. Within a repetition
// it also sets the offsets that move.
class LaunchSequence final : public Executable {
 public:
  LaunchSequence(std::shared_ptr<Queue> queue, std::vector<ReadyLaunch> launches,
                 Placement placement, std::vector<Repetition> repetitions = {});

  void run() override;
  void rebind(std::span<Buffer* const> buffers) override;
  int launch_count() const override;
  std::vector<LaunchTime> profile() override;

 private:
  struct Step : ReadyLaunch {
    size_t first_kernel = 0;  // an index into the plan's kernels
    Handle<cl_mem> table = nullptr;
    mutable bool has_stale_buffers = false;
    bool has_been_launched = false;
  };

  size_t insert(size_t position, size_t first_kernel, std::vector<ReadyLaunch> launches);
  void bind_arguments(Step& step) const;
  void bind_buffers(const Step& step) const;
  void move_offsets(const Step& step) const;
  bool guard_holds(int guard) const;
  void run_on_host(const Launch& call) const;
  void enqueue_call(const Step& step);
  void run_kernels(size_t first, size_t end);
  void await_linker(Step& step);
  void replace(size_t position, cl_int refusal);
  cl_int try_enqueue(const Step& step);
  cl_int try_enqueue_part(const Step& step, int64_t first_group);
  void enqueue(const Step& step);
  void check_launch(const Step& step, cl_int status) const;

  std::shared_ptr<Queue> queue_;
  Placement placement_;
  std::vector<cl_mem> memory_;  // of the buffers that it runs on
  std::vector<Step> steps_;
  LoopSchedule loops_;
  size_t kernel_count_ = 0;
  bool has_run_ = false;
  bool awaits_each_launch_;  // so that an error comes from the kernel that caused it
};

}  // namespace anygpu::opencl
