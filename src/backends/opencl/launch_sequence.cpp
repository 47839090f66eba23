#include "backends/opencl/launch_sequence.h"

#include <algorithm>
#include <utility>

#include "backends/opencl/buffer.h"
#include "codegen/host_calls.h"
#include "device/debugging.h"
#include "support/error.h"

namespace anygpu::opencl {
namespace {

// A guess, since its work is not known.
constexpr double kLoadOfUsersKernel = 1.0 / 16;

constexpr std::string_view kLaunchCall = "clEnqueueNDRangeKernel";

}  // namespace

LaunchSequence::LaunchSequence(std::shared_ptr<Queue> queue, std::vector<ReadyLaunch> launches,
                               Placement placement, std::vector<Repetition> repetitions)
    : queue_(std::move(queue)),
      placement_(std::move(placement)),
      loops_(std::move(repetitions)),
      awaits_each_launch_(is_debugged(Debug::buffers)) {
  for (const auto& buffer : placement_.buffers)
    memory_.push_back(buffer ? memory_of(*buffer) : nullptr);
  kernel_count_ = insert(0, 0, std::move(launches));
  report_milestone("bound the launches");
}

int LaunchSequence::launch_count() const {
  int64_t count = 0;
  for (const Step& step : steps_) count += loops_.visits(step.first_kernel);
  return static_cast<int>(count);
}

// Returns the index of the plan's first kernel after these launches.
size_t LaunchSequence::insert(size_t position, size_t first_kernel,
                              std::vector<ReadyLaunch> launches) {
  for (ReadyLaunch& launch : launches) {
    Step step{std::move(launch), first_kernel};
    first_kernel += step.launch.kernel_count;
    std::string().swap(step.launch.source);  // which is large, and built
    with_context(describe(step.launch), [&] { bind_arguments(step); });
    steps_.insert(steps_.begin() + static_cast<ptrdiff_t>(position++), std::move(step));
  }
  return first_kernel;
}

// Each launch takes its buffers when its turn comes, so the device can start at once.
void LaunchSequence::rebind(std::span<Buffer* const> buffers) {
  for (size_t i = 0; i < buffers.size(); ++i) memory_[i] = memory_of(*buffers[i]);
  for (Step& step : steps_) step.has_stale_buffers = true;
}

void LaunchSequence::bind_buffers(const Step& step) const {
  for (cl_uint i = 0; step.kernel && i < step.launch.buffers.size(); ++i) {
    api().clSetKernelArg(step.kernel.get(), i, sizeof(cl_mem), &memory_.at(step.launch.buffers[i]));
  }
}

void LaunchSequence::bind_arguments(Step& step) const {
  if (!step.kernel) return;
  bind_buffers(step);
  auto index = static_cast<cl_uint>(step.launch.buffers.size());
  const auto append = [&]<typename Argument>(Argument argument) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle
    api().clSetKernelArg(step.kernel.get(), index++, sizeof(Argument), &argument);
  };
  if (auto& table = step.launch.table; !table.empty()) {
    step.table = queue_->create_buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                       std::span(table).size_bytes(), table.data());
    append(step.table.get());
  }
  for (const cl_uint integer : step.launch.integers) append(integer);
}

void LaunchSequence::move_offsets(const Step& step) const {
  const Launch& launch = step.launch;
  const size_t first_integer = launch.buffers.size() + (step.table ? 1 : 0);
  for (const auto& [integer, element_bytes, motion] : launch.moving_offsets) {
    const auto offset =
        static_cast<cl_uint>(launch.integers[integer] + loops_.distance(motion) / element_bytes);
    api().clSetKernelArg(step.kernel.get(), static_cast<cl_uint>(first_integer + integer),
                         sizeof(offset), &offset);
  }
}

bool LaunchSequence::guard_holds(int guard) const {
  const Place& place = placement_.places[guard];
  std::byte truth{};
  queue_->read(memory_[place.buffer], place.offset + loops_.distance(place.motion), {&truth, 1});
  return truth != std::byte{0};
}

void LaunchSequence::run_on_host(const Launch& call) const {
  const std::vector<Region> regions =
      regions_of(call, loops_, [&](int buffer) -> void* { return memory_[buffer]; });
  if (call.callee->on_regions) return call.callee->on_regions(regions);
  codegen::run_on_host(
      *call.callee, regions,
      [&](const Region& from, std::span<std::byte> bytes) {
        queue_->read(static_cast<cl_mem>(from.memory), from.offset, bytes);
      },
      [&](const Region& to, std::span<const std::byte> bytes) {
        queue_->write_now(static_cast<cl_mem>(to.memory), to.offset, bytes);
      });
}

void LaunchSequence::enqueue_call(const Step& step) {
  const Callee& callee = *step.launch.callee;
  if (callee.source.empty()) return run_on_host(step.launch);
  move_offsets(step);
  queue_->make_room_for(kLoadOfUsersKernel);
  const std::vector<size_t> items(callee.items.begin(), callee.items.end());
  const std::vector<size_t> group(callee.group.begin(), callee.group.end());
  check_launch(step, queue_->try_launch(step.kernel.get(), items, group));
}

cl_int LaunchSequence::try_enqueue_part(const Step& step, int64_t first_group) {
  const Launch& launch = step.launch;
  const int64_t groups = std::min(launch.groups - first_group, launch.groups_per_enqueue);
  queue_->make_room_for(static_cast<double>(groups) * launch.load_per_group);
  return queue_->try_launch(step.kernel.get(), first_group * launch.group_size,
                            groups * launch.group_size, launch.group_size);
}

// Returns the driver's refusal to start. Once a part has run, a refusal is an error.
cl_int LaunchSequence::try_enqueue(const Step& step) {
  if (std::exchange(step.has_stale_buffers, false)) bind_buffers(step);
  if (step.launch.callee) {
    enqueue_call(step);
    return CL_SUCCESS;
  }
  move_offsets(step);
  if (const cl_int status = try_enqueue_part(step, 0); status != CL_SUCCESS) return status;
  const Launch& launch = step.launch;
  for (int64_t done = launch.groups_per_enqueue; done < launch.groups;
       done += launch.groups_per_enqueue) {
    check_launch(step, try_enqueue_part(step, done));
  }
  if (awaits_each_launch_) with_context(describe(launch), [&] { queue_->finish(); });
  return CL_SUCCESS;
}

void LaunchSequence::check_launch(const Step& step, cl_int status) const {
  if (status == CL_SUCCESS) return;
  with_context(describe(step.launch), [&] { queue_->check_command(status, kLaunchCall); });
}

void LaunchSequence::enqueue(const Step& step) {
  check_launch(step, try_enqueue(step));
}

void LaunchSequence::run() {
  loops_.follow(
      kernel_count_, [this](size_t first, size_t end) { run_kernels(first, end); },
      [this](int guard) { return guard_holds(guard); });
  if (!std::exchange(has_run_, true)) {
    for (Step& step : steps_) step.replace = nullptr;
    if (is_debugged(Debug::start)) queue_->finish();
    report_milestone("ran the launches once");
  }
  queue_->flush();
}

// Some drivers finish compiling a kernel at its first launch, and only then refuse it.
void LaunchSequence::run_kernels(size_t first, size_t end) {
  size_t position =
      std::ranges::lower_bound(steps_, first, {}, &Step::first_kernel) - steps_.begin();
  while (position < steps_.size() && steps_[position].first_kernel < end) {
    if (const cl_int status = try_enqueue(steps_[position]); status != CL_SUCCESS) {
      replace(position, status);
    } else {
      await_linker(steps_[position++]);
    }
  }
}

// PoCL aborts if the environment changes while it starts its linker, so the caller does not get
// control back before that. It also keeps what an interruption leaves behind to one kernel.
void LaunchSequence::await_linker(Step& step) {
  if (std::exchange(step.has_been_launched, true)) return;
  if (step.kernel && queue_->links_at_first_launch()) queue_->finish();
}

void LaunchSequence::replace(size_t position, cl_int refusal) {
  const Step& step = steps_[position];
  // No variant helps a device that is full, or one that is lost.
  if (!step.replace || refusal == CL_MEM_OBJECT_ALLOCATION_FAILURE) check_launch(step, refusal);
  queue_->finish();
  std::vector<ReadyLaunch> simpler;
  try {
    check(refusal, kLaunchCall);
  } catch (const Error& error) {
    simpler = step.replace(error.what());
  }
  const size_t first_kernel = step.first_kernel;
  steps_.erase(steps_.begin() + static_cast<ptrdiff_t>(position));
  insert(position, first_kernel, std::move(simpler));
}

std::vector<LaunchTime> LaunchSequence::profile() {
  run();  // the first launch of a kernel may compile it
  queue_->finish();
  std::vector<LaunchTime> times;
  for (const Step& step : steps_) {
    const double seconds = codegen::seconds_per_run([&](int repeats) {
      for (int i = 0; i < repeats; ++i) enqueue(step);
      queue_->finish();
    });
    times.push_back({step.launch.name, step.launch.origins, seconds, step.launch.kernel_count});
  }
  return times;
}

}  // namespace anygpu::opencl
