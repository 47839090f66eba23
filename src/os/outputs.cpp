#include "os/outputs.h"

#include <mutex>
#include <vector>

#include "support/error.h"

namespace anygpu::os {
namespace {

namespace fs = std::filesystem;

struct Outputs {
  std::mutex mutex;
  std::vector<fs::path> paths;
};

// Never destroyed, since a thread that reads ahead may outlive main().
Outputs& outputs() {
  static auto* const kOutputs = new Outputs;
  return *kOutputs;
}

}  // namespace

void declare_output(const fs::path& path) {
  // Only a regular file can be overwritten.
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return;
  const std::lock_guard lock(outputs().mutex);
  outputs().paths.push_back(path);
}

void check_input(const fs::path& path) {
  const std::lock_guard lock(outputs().mutex);
  for (const fs::path& output : outputs().paths) {
    if (!is_same_file(path, output)) continue;
    fail<UsageError>(R"(the output "{}" would overwrite the input "{}"; name another output)",
                     output.string(), path.string());
  }
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

}  // namespace anygpu::os
