#include "drivers/rig.h"

#include <cmath>
#include <filesystem>

#include <sys/wait.h>
#include <unistd.h>

#include "backends/cpu/cpu_device.h"
#include "backends/opencl/driver/discovery.h"
#include "backends/opencl/opencl_device.h"
#include "os/files.h"
#include "os/variables.h"
#include "support/error.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu::testing {
namespace {

namespace fs = std::filesystem;

fs::path folder;
std::vector<std::string> warned;

fs::path journal_path() {
  return folder / fmt::format("journal{}", getpid());
}

std::vector<float> numbers(int64_t count, uint32_t seed) {
  std::vector<float> values(count);
  for (float& value : values) {
    seed = seed * 1664525U + 1013904223U;
    value = static_cast<float>(seed >> 8U) * 0x1p-23F - 1;
  }
  return values;
}

// The last one, since a profile may list a CPU before its cards.
DeviceInfo fake_device() {
  DeviceInfo last;
  for (const auto& device : opencl::discovered().devices) {
    if (device.info.version.ends_with(" fake")) last = device.info;
  }
  if (last.id.empty()) fail("the fake driver lists no device");
  return last;
}

int failure_count() {
  return ::testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
}

[[noreturn]] void run_child(const std::string& words, const std::function<void(Rig&)>& test) {
  const int earlier_failures = failure_count();
  os::set_variable("OCL_ICD_VENDORS", FAKE_VENDORS);
  os::set_variable("FAKE_OPENCL", words + ",journal=" + journal_path().string());
  os::set_variable("ANYGPU_CACHE_DIR", folder.string());
  fs::remove_all(folder / "drivers");  // what another setting listed
  set_warning_handler([](std::string_view text) { warned.emplace_back(text); });
  try {
    Rig rig(opencl::open_device(fake_device()));
    test(rig);
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  std::fflush(nullptr);
  _exit(failure_count() > earlier_failures ? 1 : 0);
}

}  // namespace

Rig::Rig(std::shared_ptr<Device> device) : device_(std::move(device)) {}

BoundGraph Rig::load(const Workload& workload) {
  Arena arena(device_);
  std::vector<Tensor> inputs;
  const Values outputs = workload([&](const Shape& shape) {
    inputs.push_back(arena.allocate("drawn", {shape}));
    inputs.back().write(numbers(element_count(shape), inputs.size()));
    return inputs.back().value();
  });
  outputs_.clear();
  std::vector<Assignment> assignments;
  for (const Value& output : outputs) {
    outputs_.push_back(arena.allocate("result", output.type()));
    assignments.push_back({outputs_.back(), output});
  }
  return {device_, assignments, inputs};
}

std::vector<std::vector<float>> Rig::results() const {
  std::vector<std::vector<float>> all;
  all.reserve(outputs_.size());
  for (const Tensor& output : outputs_) all.push_back(output.read());
  return all;
}

void Rig::expect_right(const Workload& workload) {
  Rig host(cpu::open_device(cpu::device_info()));
  host.load(workload).run();
  const auto expected = host.results();
  BoundGraph program = load(workload);
  for (int run = 0; run < 2; ++run) {
    program.run();
    const auto actual = results();
    for (size_t output = 0; output < expected.size(); ++output) {
      for (size_t i = 0; i < expected[output].size(); ++i) {
        ASSERT_NEAR(actual[output][i], expected[output][i],
                    1e-4 * (1 + std::abs(expected[output][i])))
            << "element " << i << " of result " << output;
      }
    }
  }
}

std::string Rig::error_of(const Workload& workload, int runs) {
  try {
    BoundGraph program = load(workload);
    for (int run = 0; run < runs; ++run) program.run();
    results();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

void sharing_a_cache(const std::function<void()>& action) {
  if (!folder.empty()) return action();
  const os::ScopedRemoval scratch(os::temporary_sibling(fs::temp_directory_path() / "anygpu"));
  folder = scratch.path();
  fs::create_directory(folder);
  action();
  folder.clear();
}

void with_driver(const std::string& words, const std::function<void(Rig&)>& test) {
  SCOPED_TRACE("FAKE_OPENCL=" + words);
  sharing_a_cache([&] {
    std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) run_child(words, test);
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0) << (WIFSIGNALED(status) ? "the process crashed" : "see above");
  });
}

std::vector<std::string> journal(const std::string& event) {
  std::vector<std::string> found;
  for (const std::string& line : split(os::read_file(journal_path()), '\n')) {
    if (line.starts_with(event + " ")) found.push_back(line.substr(event.size() + 1));
  }
  return found;
}

const std::vector<std::string>& warnings() {
  return warned;
}

::testing::AssertionResult has_all(const std::string& text, const std::vector<std::string>& parts) {
  for (const std::string& part : parts) {
    if (text.find(part) != std::string::npos) continue;
    return ::testing::AssertionFailure() << '"' << part << "\" is not in: " << text;
  }
  return ::testing::AssertionSuccess();
}

}  // namespace anygpu::testing
