#include "backends/vulkan/launch_sequence.h"

#include <array>
#include <set>

#include "codegen/host_calls.h"
#include "device/debugging.h"
#include "support/error.h"

namespace anygpu::vulkan {
namespace {

// The device starts on one piece while the next is recorded, and an interruption comes between two.
constexpr int kDispatchesPerPiece = 512;

// Each takes some hundred bytes of the driver's memory.
constexpr int kMostRecordedLaunches = 50'000;

}  // namespace

LaunchSequence::LaunchSequence(Services services, const Plan& plan, Placement placement,
                               codegen::LaunchVariants variants, Pipelines pipelines)
    : services_(std::move(services)),
      placement_(std::move(placement)),
      buffers_(map_to_vector(placement_.buffers, [](const auto& each) { return each.get(); })),
      pipelines_(std::move(pipelines)),
      steps_(steps_of(plan, std::move(variants), pipelines_)),
      arguments_(map_to_vector(steps_, [](const Step& step) { return &step.launch; }),
                 services_.queue, *services_.allocator, services_.transfers),
      loops_(plan.repetitions),
      order_(order_of_recording(plan)),
      awaits_each_launch_(is_debugged(Debug::buffers)),
      is_replayable_(
          !awaits_each_launch_ && launch_count() <= kMostRecordedLaunches &&
          std::ranges::all_of(steps_, [](const Step& step) { return !step.launch.callee; }) &&
          std::ranges::all_of(plan.repetitions, [](const auto& loop) { return loop.guard < 0; })) {
  arguments_.set_buffers(buffers_);
  report_milestone("bound the launches");
}

LaunchSequence::~LaunchSequence() {
  services_.queue->retire(std::make_shared<Pipelines>(std::move(pipelines_)));
}

std::vector<LaunchSequence::Step> LaunchSequence::steps_of(const Plan& plan,
                                                           codegen::LaunchVariants variants,
                                                           const Pipelines& pipelines) {
  std::vector<Step> steps;
  size_t first_kernel = 0;
  for (auto& [launch, kernels, target] : variants) {
    VkPipeline pipeline = launch.callee ? nullptr : pipelines.at(launch.name)->handle.get();
    std::string().swap(launch.source);  // which is large, and built
    Step& step = steps.emplace_back(Step{std::move(launch), pipeline, first_kernel, {}});
    first_kernel += kernels.size();
    for (const Kernel& kernel : kernels) {
      for (const Access& access : kernel.accesses()) {
        step.accesses.push_back({access.slot, plan.slots[access.slot].bytes, access.written});
      }
    }
  }
  return steps;
}

std::vector<size_t> LaunchSequence::order_of_recording(const Plan& plan) const {
  std::set<size_t> loop_ends;
  for (const Repetition& loop : plan.repetitions) loop_ends.insert({loop.first, loop.end});
  std::vector<size_t> order;
  std::vector<Command> straight;
  const auto finish_straight = [&] {
    const size_t first = order.size();
    for (const size_t index : order_for_overlap(straight)) order.push_back(first + index);
    straight.clear();
  };
  for (const Step& step : steps_) {
    if (step.launch.callee || loop_ends.contains(step.first_kernel)) finish_straight();
    // One order serves all steps of a loop, so a view counts as the whole tensor that it moves in.
    std::vector<SlotAccess> accesses = step.accesses;
    for (SlotAccess& access : accesses) {
      while (!placement_.places[access.slot].motion.empty()) {
        access.slot = plan.slots[access.slot].within;
      }
      access.bytes = plan.slots[access.slot].bytes;
    }
    straight.push_back(ranges_of(accesses));
    if (step.launch.callee) finish_straight();
  }
  finish_straight();
  return order;
}

int LaunchSequence::launch_count() const {
  int64_t count = 0;
  for (const Step& step : steps_) count += loops_.visits(step.first_kernel);
  return static_cast<int>(std::min<int64_t>(count, INT32_MAX));
}

void LaunchSequence::rebind(std::span<Buffer* const> buffers) {
  std::ranges::copy(buffers, buffers_.begin());
  arguments_.set_buffers(buffers_);
}

void LaunchSequence::run() {
  arguments_.upload();
  for (const auto& commands : recorded_) services_.queue->submit(commands);
  if (recorded_.empty()) record_all();
  if (std::exchange(has_run_, true)) return;
  if (is_debugged(Debug::start)) services_.queue->finish();
  report_milestone("ran the launches once");
}

void LaunchSequence::record_all() {
  piece_ = {.use = is_replayable_ ? CommandBuffer::Use::replayed : CommandBuffer::Use::once};
  const auto record_kernels = [this](size_t first, size_t end) {
    size_t index =
        std::ranges::lower_bound(steps_, first, {}, &Step::first_kernel) - steps_.begin();
    for (; index < steps_.size() && steps_[index].first_kernel < end; ++index)
      record(order_[index]);
  };
  const size_t kernels =
      steps_.empty() ? 0 : steps_.back().first_kernel + steps_.back().launch.kernel_count;
  try {
    loops_.follow(kernels, record_kernels, [this](int guard) { return guard_holds(guard); });
    submit_piece();
  } catch (...) {
    recorded_.clear();  // half a plan must never be replayed
    throw;
  }
}

// A slot's buffer is known by its place in the list, since a replay may have other buffers.
Command LaunchSequence::ranges_of(const std::vector<SlotAccess>& accesses) const {
  return map_to_vector(accesses, [&](const SlotAccess& access) {
    const Place& place = placement_.places[access.slot];
    return Range{&buffers_[place.buffer], place.offset + loops_.distance(place.motion),
                 access.bytes, access.is_written};
  });
}

void LaunchSequence::record(size_t index) {
  const Launch& launch = steps_[index].launch;
  if (launch.callee) return run_on_host(launch);
  const int64_t most_groups =
      std::min<int64_t>(launch.groups_per_enqueue,
                        services_.queue->context()->physical().limits.maxComputeWorkGroupCount[0]);
  for (int64_t first = 0; first < launch.groups; first += most_groups) {
    const int64_t groups = std::min(launch.groups - first, most_groups);
    const double load = static_cast<double>(groups) * launch.load_per_group;
    if (piece_.load + load > 1 || piece_.dispatches == kDispatchesPerPiece) submit_piece();
    const bool is_new = !piece_.commands;
    if (is_new) piece_.commands = services_.queue->begin_commands(piece_.use);
    // The parts of one launch need not wait for each other.
    if ((first == 0 || is_new) && piece_.hazards.add(ranges_of(steps_[index].accesses))) {
      piece_.commands->barrier_between_kernels();
    }
    dispatch(index, first, groups);
    piece_.load += load;
    ++piece_.dispatches;
  }
  if (!awaits_each_launch_) return;
  with_context(describe(launch), [&] {
    submit_piece();
    services_.queue->finish();
  });
}

void LaunchSequence::dispatch(size_t index, int64_t first_group, int64_t groups) {
  const Launch& launch = steps_[index].launch;
  std::array<uint32_t, 1 + codegen::glsl::kPushedIntegers> pushed = {
      static_cast<uint32_t>(first_group)};
  const size_t count = std::min(launch.integers.size(), codegen::glsl::kPushedIntegers);
  std::copy_n(launch.integers.begin(), count, pushed.begin() + 1);
  for (const auto& [integer, element_bytes, motion] : launch.moving_offsets) {
    pushed.at(1 + integer) += static_cast<uint32_t>(loops_.distance(motion) / element_bytes);
  }
  VkCommandBuffer commands = piece_.commands->handle();
  api().vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, steps_[index].pipeline);
  arguments_.bind(commands, index);
  api().vkCmdPushConstants(commands, services_.queue->context()->pipeline_layout(),
                           VK_SHADER_STAGE_COMPUTE_BIT, 0,
                           static_cast<uint32_t>((1 + count) * sizeof pushed[0]), pushed.data());
  api().vkCmdDispatch(commands, static_cast<uint32_t>(groups), 1, 1);
}

void LaunchSequence::submit_piece() {
  std::shared_ptr<CommandBuffer> commands = std::exchange(piece_, {.use = piece_.use}).commands;
  if (!commands) return;
  commands->end();
  if (piece_.use == CommandBuffer::Use::replayed) recorded_.push_back(commands);
  services_.queue->submit(std::move(commands));
}

void LaunchSequence::run_on_host(const Launch& call) {
  submit_piece();
  const std::vector<Region> regions =
      regions_of(call, loops_, [&](int buffer) -> void* { return buffers_[buffer]; });
  if (call.callee->on_regions) return call.callee->on_regions(regions);
  Transfers& transfers = *services_.transfers;
  codegen::run_on_host(
      *call.callee, regions,
      [&](const Region& from, auto bytes) { transfers.read(pointer_to(from), bytes); },
      [&](const Region& to, auto bytes) { transfers.write(pointer_to(to), bytes); });
}

bool LaunchSequence::guard_holds(int guard) {
  submit_piece();
  const Place& place = placement_.places[guard];
  const int64_t offset = place.offset + loops_.distance(place.motion);
  std::byte truth{};
  services_.transfers->read(pointer_to(*buffers_[place.buffer]) + offset, {&truth, 1});
  return truth != std::byte{0};
}

std::vector<LaunchTime> LaunchSequence::profile() {
  run();  // the first launch of a kernel may compile it
  services_.queue->finish();
  piece_ = {};
  std::vector<LaunchTime> times;
  for (size_t index = 0; index < steps_.size(); ++index) {
    const double seconds = codegen::seconds_per_run([&](int repeats) {
      for (int i = 0; i < repeats; ++i) record(index);
      submit_piece();
      services_.queue->finish();
    });
    const Launch& launch = steps_[index].launch;
    times.push_back({launch.name, launch.origins, seconds, launch.kernel_count});
  }
  return times;
}

}  // namespace anygpu::vulkan
