#include "backends/opencl/build_helpers.h"

#include <algorithm>
#include <random>
#include <thread>
#include <utility>

#include "backends/opencl/kernels/kernel_library.h"
#include "device/driver_task.h"
#include "os/files.h"
#include "os/machine.h"
#include "os/process.h"
#include "os/system_files.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// A helper's arguments are this, the device's id, and the prefix of its jobs' names. A job holds
// each kernel's name and source.
constexpr const char* kCommand = "fill-kernel-cache";
constexpr char kSeparator = '\0';

// Each helper opens the device. That takes as long as a few kernels, and some hundred megabytes of
// its memory and of the host's.
constexpr int64_t kKernelsPerHelper = 6;
constexpr int64_t kMemoryPerHelper = int64_t{2} << 30;
constexpr int64_t kMostProcesses = 14;

constexpr auto kLongestIdleTime = 6s;
constexpr auto kPause = 20ms;

int64_t processes_for(const DeviceInfo& device, int64_t kernels) {
  if (const auto wish = os::environment("ANYGPU_BUILD_PROCESSES")) {
    const std::optional<int> count = parse_count(*wish);
    if (!count) {
      throw UsageError(fmt::format("ANYGPU_BUILD_PROCESSES takes a number, not \"{}\"", *wish));
    }
    return std::min<int64_t>(*count, kernels);
  }
  if (device.compute_capability == 0) return 0;
  return std::min({kernels / kKernelsPerHelper, int64_t{os::usable_processors()}, kMostProcesses,
                   std::min(device.memory_bytes, os::memory_bytes()) / kMemoryPerHelper});
}

fs::path job_folder() {
  return cache_folder("jobs");
}

// Such as those of a process that was killed.
void remove_old_jobs() {
  std::error_code ignored;
  for (const fs::path& job : os::entries_of(job_folder())) {
    const auto written = fs::last_write_time(job, ignored);
    if (written < fs::file_time_type::clock::now() - 24h) fs::remove(job, ignored);
  }
}

void post_job(const fs::path& path, const BuildHelpers::Batch& batch) {
  std::string job;
  for (const Launch* launch : batch) job += launch->name + kSeparator + launch->source + kSeparator;
  try {
    os::create_private_directory(job_folder());
    os::write_file_atomically(path, job, os::Durability::crash);
  } catch (const Error&) {
    return;  // only time is at stake
  }
}

bool claim(const fs::path& job) {
  std::error_code ignored;
  return fs::remove(job, ignored);
}

std::vector<Launch> launches_in(const std::string& job) {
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

// Empty if there is no job.
std::vector<Launch> take_job(const fs::path& prefix) {
  for (const fs::path& path : os::paths_starting_with(job_folder() / prefix.filename())) {
    try {
      if (os::is_temporary(path)) continue;
      if (const std::string job = os::read_file(path); claim(path)) return launches_in(job);
    } catch (const Error&) {
      continue;  // another process has claimed it
    }
  }
  return {};
}

}  // namespace

std::optional<int> serve_as_build_helper(const std::vector<std::string>& arguments) {
  using Clock = std::chrono::steady_clock;
  if (arguments.size() != 3 || arguments[0] != kCommand) return std::nullopt;
  os::become_helper();
  const FoundDevice device = find_by_id(arguments[1]);
  const Queue queue(device);
  for (Clock::time_point busy = Clock::now(); Clock::now() < busy + kLongestIdleTime;) {
    if (const std::vector<Launch> launches = take_job(arguments[2]); launches.empty()) {
      std::this_thread::sleep_for(kPause);
    } else {
      KernelLibrary(queue, device.info).fill_cache(launches);
      busy = Clock::now();
    }
  }
  return 0;
}

BuildHelpers::BuildHelpers(DeviceInfo device)
    : device_(std::move(device)),
      job_prefix_(fmt::format("{}-{:x}-", os::process_id(), std::random_device()())) {}

void BuildHelpers::start_up_to(int64_t count) {
  helpers_.remove_if(
      [](const auto& each) { return each.wait_for(0s) == std::future_status::ready; });
  if (helpers_.empty()) remove_old_jobs();
  while (std::ssize(helpers_) < count) {
    helpers_.push_back(std::async(std::launch::async, [this, dismissals = dismissals_.load()] {
      std::string printed;  // this process meets the same trouble, and reports it
      os::run_program(
          {helper_program().string(), kCommand, device_.id, job_prefix_},
          [&] { return dismissals_ != dismissals; }, &printed);
    }));
  }
}

int BuildHelpers::compile(const std::vector<Batch>& batches, const OwnWork& own_work) {
  size_t missing_count = 0;
  for (const Batch& batch : batches) missing_count += batch.size();
  const int64_t processes =
      helper_program().empty() ? 0 : processes_for(device_, static_cast<int64_t>(missing_count));
  if (processes < 2) return 0;
  start_up_to(processes - 1);
  std::list<os::ScopedRemoval> jobs;
  for (const Batch& batch : batches) {
    jobs.emplace_back(job_folder() / (job_prefix_ + std::to_string(job_count_++)));
    post_job(jobs.back().path(), batch);
  }

  // Loading a binary is slow if the driver's own cache is off, so each is loaded as it arrives.
  // While none arrives, this process claims a job itself. Once all jobs are claimed, it compiles
  // the missing kernels one by one, because a helper may have failed.
  while (!own_work.is_abandoned()) {
    const Batch missing = own_work.collect();
    if (missing.empty()) return static_cast<int>(processes);
    if (std::exchange(missing_count, missing.size()) != missing.size()) continue;
    while (!jobs.empty() && !claim(jobs.back().path())) jobs.pop_back();
    const Batch own = jobs.empty() ? Batch{missing.back()} : batches[jobs.size() - 1];
    own_work.compile(own);
    missing_count -= own.size();
  }
  dismiss();
  return static_cast<int>(processes);
}

}  // namespace anygpu::opencl
