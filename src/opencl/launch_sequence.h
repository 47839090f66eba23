#pragma once

#include "device/device.h"
#include "opencl/queue.h"
#include "opencl/variants.h"

namespace anygpu::opencl {

// Launches whose arguments are set once, so that replaying them only enqueues.
class LaunchSequence final : public Executable {
 public:
  // The launches' buffer numbers index `buffers`.
  LaunchSequence(std::shared_ptr<Queue> queue, std::vector<ReadyLaunch> launches,
                 std::vector<std::shared_ptr<Buffer>> buffers);

  void run() override;
  int launch_count() const override { return static_cast<int>(steps_.size()); }
  std::vector<LaunchTime> profile() override;

 private:
  struct Step : ReadyLaunch {
    Handle<cl_mem> table = nullptr;
  };

  void insert(size_t position, std::vector<ReadyLaunch> launches);
  void bind_arguments(Step& step) const;
  void run_for_the_first_time();
  void replace(size_t position, cl_int refusal);
  cl_int try_enqueue(const Step& step);
  cl_int try_enqueue_part(const Step& step, int64_t first_group);
  void enqueue(const Step& step);
  void check_launch(const Step& step, cl_int status) const;
  double seconds_per_launch(const Step& step, int repeats);

  std::shared_ptr<Queue> queue_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
  std::vector<Step> steps_;
  bool has_run_ = false;
  bool awaits_each_launch_;  // so that an error comes from the kernel that caused it
};

}  // namespace anygpu::opencl
