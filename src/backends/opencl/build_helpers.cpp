#include "backends/opencl/build_helpers.h"

#include <algorithm>
#include <future>
#include <utility>

#include "backends/opencl/kernels/kernel_library.h"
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
constexpr int64_t kMostProcesses = 14;

// Empty if there are no helpers.
std::filesystem::path& helper_program() {
  static std::filesystem::path program;
  return program;
}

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

std::filesystem::path job_folder() {
  return cache_folder("kernels");
}

using Share = std::vector<const Launch*>;

// The longest source goes first, and each to the share that has the least so far.
std::vector<Share> equal_shares(Share launches, int64_t count) {
  std::ranges::stable_sort(launches, std::greater(),
                           [](const Launch* launch) { return launch->source.size(); });
  std::vector<Share> shares(count);
  std::vector<size_t> lengths(count);
  for (const Launch* launch : launches) {
    const auto least = std::ranges::min_element(lengths) - lengths.begin();
    shares[least].push_back(launch);
    lengths[least] += launch->source.size();
  }
  return shares;
}

void run_helper(const std::string& device_id, const Share& share, const OwnWork& own_work) {
  std::string job;
  for (const Launch* launch : share) job += launch->name + kSeparator + launch->source + kSeparator;
  const os::ScopedRemoval file(os::temporary_sibling(job_folder() / "job"));
  try {
    os::write_file_atomically(file.path(), job, os::Durability::crash);
    os::run_program(
        {helper_program().string(), kCommand, device_id, file.path().filename().string()},
        own_work.is_abandoned);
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

void use_build_helper(std::filesystem::path program) {
  helper_program() = std::move(program);
}

std::optional<int> enable_build_helpers(const std::vector<std::string>& arguments) {
  if (arguments.size() != 3 || arguments[0] != kCommand) {
    use_build_helper(os::own_program());
    return std::nullopt;
  }
  os::end_with_parent();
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

int compile_with_helpers(const DeviceInfo& device, const std::vector<const Launch*>& launches,
                         const OwnWork& own_work) {
  const int64_t processes =
      helper_program().empty() ? 0 : processes_for(device, std::ssize(launches));
  if (processes < 2) return 0;
  const std::vector<Share> shares = equal_shares(launches, processes);
  const size_t helpers = shares.size() - 1;
  std::future<void> work = std::async(std::launch::async, [&] {
    parallel_for(helpers, helpers, [&](size_t i) { run_helper(device.id, shares[i], own_work); });
  });
  own_work.compile(shares.back());
  // Without a cache of its own the driver assembles each binary again, which takes longest of all.
  while (work.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    own_work.collect();
  }
  work.get();
  own_work.collect();
  return static_cast<int>(processes);
}

}  // namespace anygpu::opencl
