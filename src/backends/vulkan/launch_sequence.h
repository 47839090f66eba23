#pragma once

#include "backends/vulkan/argument_buffer.h"
#include "backends/vulkan/kernels/pipeline_library.h"

namespace anygpu::vulkan {

// What a device lends to its executables.
struct Services {
  std::shared_ptr<Queue> queue;
  std::shared_ptr<Allocator> allocator;
  std::shared_ptr<Transfers> transfers;
};

// Records a plan's launches into command buffers, each of which stays under a watchdog's limit.
// Later runs replay those. A plan that needs the host on its way is recorded anew for each run.
class LaunchSequence final : public Executable {
 public:
  LaunchSequence(Services services, const Plan& plan, Placement placement,
                 codegen::LaunchVariants variants, Pipelines pipelines);
  ~LaunchSequence() override;

  void run() override;
  void rebind(std::span<Buffer* const> buffers) override;
  int launch_count() const override;
  std::vector<LaunchTime> profile() override;

 private:
  // A slot that a launch reads or writes.
  struct SlotAccess {
    int slot;
    int64_t bytes;
    bool is_written;
  };

  struct Step {
    Launch launch;
    VkPipeline pipeline;  // null for a call
    size_t first_kernel;  // an index into the plan's kernels
    std::vector<SlotAccess> accesses;
  };

  // The command buffer that is being recorded.
  struct Piece {
    std::shared_ptr<CommandBuffer> commands = nullptr;
    CommandBuffer::Use use = CommandBuffer::Use::once;
    Hazards hazards = {};
    double load = 0;  // as a share of the work that one submission may take
    int dispatches = 0;
  };

  static std::vector<Step> steps_of(const Plan& plan, codegen::LaunchVariants variants,
                                    const Pipelines& pipelines);
  std::vector<size_t> order_of_recording(const Plan& plan) const;
  void record_all();
  void record(size_t index);
  void dispatch(size_t index, int64_t first_group, int64_t groups);
  Command ranges_of(const std::vector<SlotAccess>& accesses) const;
  void submit_piece();
  void run_on_host(const Launch& call);
  bool guard_holds(int guard);

  Services services_;
  Placement placement_;
  std::vector<Buffer*> buffers_;  // that it runs on
  Pipelines pipelines_;
  std::vector<Step> steps_;
  ArgumentBuffer arguments_;
  LoopSchedule loops_;
  std::vector<size_t> order_;  // of the steps; it keeps each loop and each call in its place
  bool awaits_each_launch_;    // so that an error comes from the kernel that caused it
  bool is_replayable_;
  bool has_run_ = false;
  Piece piece_;
  std::vector<std::shared_ptr<CommandBuffer>> recorded_;
};

}  // namespace anygpu::vulkan
