#include "opencl/launch_sequence.h"

#include <algorithm>
#include <chrono>

#include "opencl/buffer.h"
#include "opencl/kernel_library.h"
#include "support/error.h"

namespace anygpu::opencl {
namespace {

// Long enough that the wait at the end, some microseconds, hardly counts.
constexpr double kProfileSeconds = 2e-3;
constexpr double kMostRepeats = 1000;

}  // namespace

LaunchSequence::LaunchSequence(std::shared_ptr<Queue> queue, std::vector<Launch> launches,
                               std::vector<Handle<cl_kernel>> kernels,
                               std::vector<std::shared_ptr<Buffer>> buffers)
    : queue_(std::move(queue)), buffers_(std::move(buffers)) {
  for (size_t i = 0; i < launches.size(); ++i) {
    Step& step = steps_.emplace_back(Step{std::move(launches[i]), std::move(kernels[i]), nullptr});
    with_context(describe(step.launch), [&] { bind_arguments(step); });
  }
}

void LaunchSequence::bind_arguments(Step& step) const {
  cl_uint index = 0;
  const auto append = [&]<typename Argument>(Argument argument) {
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

void LaunchSequence::enqueue(const Step& step) {
  const Launch& launch = step.launch;
  try {
    queue_->launch(step.kernel.get(), launch.groups * launch.group_size, launch.group_size);
  } catch (const Error& error) {
    fail("{}: {}", describe(launch), error.what());
  }
}

void LaunchSequence::run() {
  for (const Step& step : steps_) enqueue(step);
  queue_->flush();
}

double LaunchSequence::seconds_per_launch(const Step& step, int repeats) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < repeats; ++i) enqueue(step);
  queue_->finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
}

std::vector<LaunchTime> LaunchSequence::profile() {
  run();  // some drivers finish compiling a kernel at its first launch
  queue_->finish();
  std::vector<LaunchTime> times;
  for (const Step& step : steps_) {
    double seconds = seconds_per_launch(step, 1);
    if (seconds < kProfileSeconds) {
      const double repeats = std::min(kProfileSeconds / seconds + 1, kMostRepeats);
      seconds = seconds_per_launch(step, static_cast<int>(repeats));
    }
    times.push_back({step.launch.name, step.launch.origins, seconds});
  }
  return times;
}

}  // namespace anygpu::opencl
