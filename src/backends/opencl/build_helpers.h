// NVIDIA's driver compiles one program at a time in each process, so copies of this program share
// a large build. They only fill the kernel cache: what they fail at is compiled as usual.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "codegen/launches.h"
#include "device/device_info.h"

namespace anygpu::opencl {

using codegen::Launch;

// A program gets helpers by calling this first in main(). If it is itself a helper, this does the
// work and returns the exit status.
std::optional<int> enable_build_helpers(const std::vector<std::string>& arguments);

// For a library, whose process is no copy of anygpu: this `anygpu` program is its helper.
void use_build_helper(std::filesystem::path program);

// What this process does while its helpers work.
struct OwnWork {
  std::function<void(const std::vector<const Launch*>&)> compile;  // its share, first
  std::function<void()> collect;       // then their results, now and then and once at the end
  std::function<bool()> is_abandoned;  // any thread may ask; a yes kills the helpers
};

// Returns when all are done, with the number of processes. Where helpers would not pay, it does
// nothing and returns 0.
int compile_with_helpers(const DeviceInfo& device, const std::vector<const Launch*>& launches,
                         const OwnWork& own_work);

}  // namespace anygpu::opencl
