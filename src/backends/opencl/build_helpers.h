// NVIDIA's driver compiles one program at a time in each process, so helper programs share a large
// build. They only fill the kernel cache: what they fail at is compiled as usual.
#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <future>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "codegen/launches.h"
#include "device/device_info.h"
#include "support/non_copyable.h"

namespace anygpu::opencl {

using codegen::Launch;

// If the arguments are those of a build helper, does the work and returns the exit status.
std::optional<int> serve_as_build_helper(const std::vector<std::string>& arguments);

// A helper takes seconds to open the device, and eager code has several builds in a row. So helpers
// stay until they have been idle for a while. Their jobs are files, each for whoever removes it.
class BuildHelpers : NonCopyable {
 public:
  using Batch = std::vector<const Launch*>;

  // What this process does while its helpers work.
  struct OwnWork {
    std::function<void(const Batch&)> compile;
    std::function<Batch()> collect;  // loads the helpers' results, and gives what is still missing
    std::function<bool()> is_abandoned;
  };

  explicit BuildHelpers(DeviceInfo device);
  ~BuildHelpers() { dismiss(); }

  // Each batch becomes a program. Returns when all are built, with the number of processes. Where
  // helpers would not pay, it does nothing and returns 0.
  int compile(const std::vector<Batch>& batches, const OwnWork& own_work);

  // Kills the helpers that there are now, which frees their memory. Any thread may call it.
  void dismiss() { ++dismissals_; }

 private:
  void start_up_to(int64_t count);

  DeviceInfo device_;
  std::string job_prefix_;
  int job_count_ = 0;
  std::atomic<int> dismissals_ = 0;
  std::list<std::future<void>> helpers_;  // last, because its destructor waits for the threads
};

}  // namespace anygpu::opencl
