#include "backends/opencl/kernels/kernel_library.h"

#include <numeric>

#include "backends/opencl/buffer.h"
#include "backends/opencl/launch_sequence.h"
#include "codegen/opencl_c/functions.h"
#include "engine/harness.h"
#include "engine/poses.h"
#include "os/files.h"
#include "os/process.h"
#include "os/variables.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/test_device.h"

namespace anygpu::testing {
namespace {

namespace fs = std::filesystem;
using codegen::Launch;

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const fs::path& value)
      : name_(name), before_(os::environment(name).value_or("")) {
    os::set_variable(name, value.string());
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { os::set_variable(name_, before_); }

 private:
  const char* name_;
  std::string before_;
};

Launch kernel_named(const std::string& name, std::string_view statement) {
  Launch launch;
  launch.name = name;
  launch.source = fmt::format("kernel void {}(global int* sum) {{ {} }}\n", name, statement);
  launch.origins = {"layer_" + name};
  launch.buffers = {0};
  return launch;
}

std::vector<opencl::ReadyLaunch> built(opencl::KernelLibrary& library,
                                       const std::vector<Launch>& launches) {
  library.build(launches);
  std::vector<opencl::ReadyLaunch> ready;
  ready.reserve(launches.size());
  for (const Launch& launch : launches) ready.push_back({launch, library.kernel_for(launch)});
  return ready;
}

std::vector<Launch> adders(const std::vector<int>& numbers) {
  std::vector<Launch> launches;
  launches.reserve(numbers.size());
  for (const int number : numbers) {
    launches.push_back(
        kernel_named(fmt::format("add{}", number), fmt::format("*sum += {};", number)));
  }
  return launches;
}

class KernelLibrary : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!opencl_) GTEST_SKIP() << "the cpu device builds no kernels";
    device_ = opencl::find_by_id(test_device()->info().id);
    queue_ = std::make_shared<opencl::Queue>(device_);
  }

  // Runs the adders as a new process would, and tells how many kernels that compiled.
  int compiled_for(const std::vector<int>& numbers) {
    opencl::KernelLibrary library(*queue_, device_.info);
    return compiled_for(numbers, library);
  }

  int compiled_for(const std::vector<int>& numbers, opencl::KernelLibrary& library) {
    const std::vector<Launch> launches = adders(numbers);
    int sum = 0;
    const auto buffer = std::make_shared<opencl::DeviceBuffer>(
        *queue_, sizeof sum, std::make_shared<opencl::ByteCount>());
    const auto transfer = [&](const auto& function) {
      function(queue_->handle(), buffer->handle(), CL_TRUE, 0, sizeof sum, &sum, 0, nullptr,
               nullptr);
    };
    transfer(opencl::api().clEnqueueWriteBuffer);
    opencl::LaunchSequence(queue_, built(library, launches), {{buffer}, {}}).run();
    transfer(opencl::api().clEnqueueReadBuffer);
    EXPECT_EQ(sum, std::accumulate(numbers.begin(), numbers.end(), 0));
    return library.compiled_count();
  }

  // Of the cache's entries, the binary is the largest.
  fs::path cached_binary() const {
    fs::path largest;
    for (const auto& entry : fs::directory_iterator(folder_.path() / "kernels")) {
      if (largest.empty() || entry.file_size() > fs::file_size(largest)) largest = entry.path();
    }
    return largest;
  }

  // First, so that the device's own known-answer test leaves nothing in this test's cache.
  const bool opencl_ = test_device()->info().id.starts_with("opencl");
  const os::ScopedRemoval folder_{os::temporary_sibling(fs::temp_directory_path() / "anygpu")};
  const ScopedVariable cache_{"ANYGPU_CACHE_DIR", folder_.path()};
  const ScopedVariable no_dumps_{"ANYGPU_DUMP_DIR", ""};
  opencl::FoundDevice device_;
  std::shared_ptr<opencl::Queue> queue_;
};

TEST_F(KernelLibrary, CompilesEachKernelOnce) {
  const ScopedVariable no_cache("ANYGPU_CACHE_DIR", "/dev/null");
  opencl::KernelLibrary library(*queue_, device_.info);
  EXPECT_EQ(compiled_for({1, 2, 1}, library), 2);
  EXPECT_EQ(compiled_for({2, 3}, library), 3);
}

TEST_F(KernelLibrary, FindsKernelsOnDiskInAnyCompany) {
  EXPECT_EQ(compiled_for({1, 2, 3, 4, 5}), 5);
  EXPECT_EQ(compiled_for({1, 2, 3, 4, 5}), 0);
  EXPECT_EQ(compiled_for({5, 6, 2}), 1);
}

TEST_F(KernelLibrary, CompilesAgainForAnotherDriver) {
  EXPECT_EQ(compiled_for({1}), 1);
  device_.info.driver += " and a patch";
  EXPECT_EQ(compiled_for({1}), 1);
}

TEST_F(KernelLibrary, ReplacesABinaryThatIsDamagedOrRefused) {
  EXPECT_EQ(compiled_for({1}), 1);
  const fs::path path = cached_binary();
  const std::string whole = os::read_file(path);
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  const std::string nonsense(100, 'x');
  for (const std::string& entry :
       {flipped, whole.substr(0, 100), std::string(), content_hash(nonsense) + '\n' + nonsense}) {
    os::write_file_atomically(path, entry);
    EXPECT_EQ(compiled_for({1}), 1);
    EXPECT_EQ(compiled_for({1}), 0);
  }
}

TEST_F(KernelLibrary, WorksWhereTheCacheCannotBeWritten) {
  os::write_file_atomically(folder_.path(), "a file where the folder should be");
  EXPECT_EQ(compiled_for({1}), 1);
  EXPECT_EQ(compiled_for({1}), 1);
}

TEST_F(KernelLibrary, FindsTheKernelThatDoesNotBuild) {
  std::vector<Launch> launches = adders({1, 2});
  const Launch broken = kernel_named("broken", "*sum = first_unknown; *sum += last_unknown;");
  launches.insert(launches.begin() + 1, broken);
  opencl::KernelLibrary library(*queue_, device_.info);
  library.build(launches);
  EXPECT_NE(library.kernel_for(launches[2]), nullptr);
  EXPECT_TRUE(fails_with([&] { library.kernel_for(broken); },
                         {"clBuildProgram", "first_unknown", "last_unknown"}));
}

TEST_F(KernelLibrary, DumpsKernelsAlsoWhenTheyAreCached) {
  EXPECT_EQ(compiled_for({1}), 1);
  const ScopedVariable dumps("ANYGPU_DUMP_DIR", folder_.path() / "dump");
  EXPECT_EQ(compiled_for({1}), 0);
  EXPECT_EQ(os::read_file(folder_.path() / "dump" / "add1.cl"),
            codegen::opencl_c::prelude() + adders({1})[0].source);
}

TEST_F(KernelLibrary, ErrorsNameTheCallAndTheStatus) {
  EXPECT_TRUE(fails_with([&] { queue_->create_buffer(CL_MEM_READ_WRITE, 0); },
                         {"clCreateBuffer failed", "cannot hold", "CL_INVALID_BUFFER_SIZE"}));
  EXPECT_TRUE(fails_with([] { opencl::check(-9999, "clFinish"); }, {"clFinish", "-9999"}));
}

// Run only to prove that the checks around this program can fail: see CMakeLists.txt.
class FaultyKernel : public KernelLibrary {
 protected:
  void run(std::string_view statement) {
    Launch launch = kernel_named("faulty", statement);
    launch.group_size = 8;
    opencl::KernelLibrary library(*queue_, device_.info);
    const auto buffer =
        std::make_shared<opencl::DeviceBuffer>(*queue_, 32, std::make_shared<opencl::ByteCount>());
    opencl::LaunchSequence(queue_, built(library, {launch}), {{buffer}, {}}).run();
    queue_->finish();
  }
};

TEST_F(FaultyKernel, DISABLED_Races) {
  run("*sum = get_global_id(0);");
}

TEST_F(FaultyKernel, DISABLED_Overruns) {
  run("sum[get_global_id(0) + 1] = 0;");
}

}  // namespace
}  // namespace anygpu::testing
