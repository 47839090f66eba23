#include "opencl/build_helpers.h"

#include <algorithm>
#include <future>
#include <utility>

#include "opencl/kernel_library.h"
#include "os/files.h"
#include "os/machine.h"
#include "os/process.h"
#include "support/error.h"
#include "support/parallel.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

// A helper's arguments are this, the device's id, and the name of a file in the cache that holds
// each kernel's name and source.
constexpr const char* kCommand = "fill-kernel-cache";
constexpr char kSeparator = '\0';

// Each helper opens the device. That takes as long as a few kernels, and some hundred megabytes of
// its memory and of the host's.
constexpr int64_t kKernelsPerHelper = 6;
constexpr int64_t kMemoryPerHelper = int64_t{2} << 30;
constexpr int64_t kMostHelpers = 12;

bool are_enabled = false;

int64_t helpers_for(const DeviceInfo& device, int64_t kernels) {
  if (const auto wish = os::environment("ANYGPU_BUILD_PROCESSES")) {
    const std::optional<int> count = parse_count(*wish);
    if (!count) {
      throw UsageError(fmt::format("ANYGPU_BUILD_PROCESSES takes a number, not \"{}\"", *wish));
    }
    return std::min<int64_t>(*count, kernels);
  }
  if (device.compute_capability == 0) return 0;
  return std::min({kernels / kKernelsPerHelper, int64_t{os::usable_processors()}, kMostHelpers,
                   std::min(device.memory_bytes, os::memory_bytes()) / kMemoryPerHelper});
}

std::filesystem::path job_folder() {
  return cache_folder("kernels");
}

void run_helper(const std::string& device_id, const std::string& job) {
  const os::ScopedRemoval file(os::temporary_sibling(job_folder() / "job"));
  try {
    os::write_file_atomically(file.path(), job, os::Survives::crash);
    os::run_program(
        {os::own_program().string(), kCommand, device_id, file.path().filename().string()});
  } catch (const Error&) {
    return;  // only time is at stake
  }
}

std::vector<Launch> take_job(const std::filesystem::path& name) {
  const std::filesystem::path path = job_folder() / name.filename();
  const std::string job = os::read_file(path);
  const os::ScopedRemoval file(path);  // the parent may be killed before it can remove it
  std::vector<Launch> launches;
  size_t start = 0;
  const auto next_text = [&] {
    const size_t end = std::min(job.find(kSeparator, start), job.size());
    const size_t first = std::exchange(start, std::min(end + 1, job.size()));
    return job.substr(first, end - first);
  };
  while (start < job.size()) {
    Launch& launch = launches.emplace_back();
    launch.name = next_text();
    launch.source = next_text();
  }
  return launches;
}

}  // namespace

std::optional<int> enable_build_helpers(const std::vector<std::string>& arguments) {
  are_enabled = arguments.size() != 3 || arguments[0] != kCommand;
  if (are_enabled) return std::nullopt;
  try {
    const std::vector<Launch> launches = take_job(arguments[2]);
    const FoundDevice device = find_by_id(arguments[1]);
    const Queue queue(device);
    KernelLibrary(queue, device.info).fill_cache(launches);
    return 0;
  } catch (const Error&) {
    return 1;  // the parent meets the same trouble, and reports it
  }
}

int compile_in_helpers(const DeviceInfo& device, const std::vector<const Launch*>& launches,
                       const std::function<void()>& collect) {
  const int64_t helpers = are_enabled ? helpers_for(device, std::ssize(launches)) : 0;
  if (helpers < 2) return 0;
  // The longest source goes first, and each to the helper that has the least so far.
  std::vector<const Launch*> by_length = launches;
  std::ranges::stable_sort(by_length, std::greater(),
                           [](const Launch* launch) { return launch->source.size(); });
  std::vector<std::string> jobs(helpers);
  for (const Launch* launch : by_length) {
    *std::ranges::min_element(jobs, {}, [](const std::string& job) { return job.size(); }) +=
        launch->name + kSeparator + launch->source + kSeparator;
  }
  std::future<void> work = std::async(std::launch::async, [&] {
    in_parallel(jobs.size(), jobs.size(), [&](size_t i) { run_helper(device.id, jobs[i]); });
  });
  // Without a cache of its own the driver assembles each binary again, which takes longest of all.
  while (work.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) collect();
  work.get();
  collect();
  return static_cast<int>(helpers);
}

}  // namespace anygpu::opencl
