#include "opencl/launch_sequence.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "device/debugging.h"
#include "opencl/buffer.h"
#include "support/error.h"

namespace anygpu::opencl {
namespace {

// Long enough that the wait at the end, some microseconds, hardly counts.
constexpr double kProfileSeconds = 1e-3;
constexpr double kMostRepeats = 1000;

constexpr std::string_view kLaunchCall = "clEnqueueNDRangeKernel";

}  // namespace

LaunchSequence::LaunchSequence(std::shared_ptr<Queue> queue, std::vector<ReadyLaunch> launches,
                               std::vector<std::shared_ptr<Buffer>> buffers,
                               std::vector<Repetition> repetitions)
    : queue_(std::move(queue)),
      buffers_(std::move(buffers)),
      itinerary_(std::move(repetitions)),
      awaits_each_launch_(is_debugged(Debug::buffers)) {
  kernel_count_ = insert(0, 0, std::move(launches));
  report_milestone("bound the launches");
}

int LaunchSequence::launch_count() const {
  int64_t count = 0;
  for (const Step& step : steps_) count += itinerary_.visits(step.first_kernel);
  return static_cast<int>(count);
}

// Returns the kernel that follows those of the launches.
size_t LaunchSequence::insert(size_t position, size_t first_kernel,
                              std::vector<ReadyLaunch> launches) {
  for (ReadyLaunch& launch : launches) {
    Step step{std::move(launch), first_kernel};
    first_kernel += step.launch.kernel_count;
    with_context(describe(step.launch), [&] { bind_arguments(step); });
    steps_.insert(steps_.begin() + static_cast<ptrdiff_t>(position++), std::move(step));
  }
  return first_kernel;
}

void LaunchSequence::bind_arguments(Step& step) const {
  cl_uint index = 0;
  const auto append = [&]<typename Argument>(Argument argument) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a buffer is passed as its handle
    api().clSetKernelArg(step.kernel.get(), index++, sizeof(Argument), &argument);
  };
  for (const int buffer : step.launch.buffers) append(memory_of(*buffers_.at(buffer)));
  if (auto& table = step.launch.table; !table.empty()) {
    step.table = queue_->create_buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR,
                                       std::span(table).size_bytes(), table.data());
    append(step.table.get());
  }
  for (const cl_uint integer : step.launch.integers) append(integer);
}

// Such a launch has no table.
void LaunchSequence::move_offsets(const Step& step) const {
  const Launch& launch = step.launch;
  for (const auto& [integer, element_bytes, motion] : launch.moving_offsets) {
    const auto offset = static_cast<cl_uint>(launch.integers[integer] +
                                             itinerary_.distance(motion) / element_bytes);
    api().clSetKernelArg(step.kernel.get(), static_cast<cl_uint>(launch.buffers.size() + integer),
                         sizeof(offset), &offset);
  }
}

cl_int LaunchSequence::try_enqueue_part(const Step& step, int64_t first_group) {
  const Launch& launch = step.launch;
  const int64_t groups = std::min(launch.groups - first_group, launch.groups_per_enqueue);
  return queue_->try_launch(step.kernel.get(), first_group * launch.group_size,
                            groups * launch.group_size, launch.group_size);
}

// Returns the driver's refusal to start. Once a part has run, a refusal is an error.
cl_int LaunchSequence::try_enqueue(const Step& step) {
  move_offsets(step);
  if (const cl_int status = try_enqueue_part(step, 0); status != CL_SUCCESS) return status;
  const Launch& launch = step.launch;
  for (int64_t done = launch.groups_per_enqueue; done < launch.groups;
       done += launch.groups_per_enqueue) {
    queue_->flush();  // a watchdog times all that was flushed together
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
  itinerary_.follow(kernel_count_, [this](size_t first, size_t end) { run_kernels(first, end); });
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
      ++position;
    }
  }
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

double LaunchSequence::seconds_per_launch(const Step& step, int repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) enqueue(step);
  queue_->finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

std::vector<LaunchTime> LaunchSequence::profile() {
  run();  // the first launch of a kernel may compile it
  queue_->finish();
  std::vector<LaunchTime> times;
  for (const Step& step : steps_) {
    double seconds = seconds_per_launch(step, 1);
    if (seconds < kProfileSeconds) {
      const double repeats = std::min(kProfileSeconds / seconds + 1, kMostRepeats);
      seconds = seconds_per_launch(step, static_cast<int>(repeats));
    }
    times.push_back({step.launch.name, step.launch.origins, seconds, step.launch.kernel_count});
  }
  return times;
}

}  // namespace anygpu::opencl
