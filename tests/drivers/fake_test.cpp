// The fake driver must refuse what real ones do, or the tests of the faults prove nothing.
#include <csignal>

#include "backends/opencl/kernels/programs.h"
#include "drivers/rig.h"
#include "support/error.h"

namespace anygpu::testing {
namespace {

// The error of building and launching one group, with none of the engine's remedies.
std::string outcome(const Rig& rig, const std::string& helpers, const std::string& body,
                    size_t group_size = 1, size_t bytes = 4096) {
  using namespace opencl;
  try {
    Queue queue(find_by_id(rig.device()->info().id));
    const auto program =
        build_from_source(queue, helpers + "\nkernel void k(global float* x) {" + body + "}");
    const auto kernel = create_kernel(queue, program.get(), "k");
    const auto buffer = queue.create_buffer(CL_MEM_READ_WRITE, bytes);
    cl_mem memory = buffer.get();
    api().clSetKernelArg(kernel.get(), 0U, sizeof(cl_mem), &memory);
    check(queue.try_launch(kernel.get(), 0, group_size, group_size), "launch");
    queue.finish();
  } catch (const Error& error) {
    return error.what();
  }
  return "ran";
}

std::string using_local_floats(int count) {
  return fmt::format(
      "local float all[{}]; all[get_local_id(0)] = x[1]; barrier(CLK_LOCAL_MEM_FENCE);"
      "x[0] = all[get_local_id(0) & 1];",
      count);
}

TEST(FakeDriver, EnforcesTheLanguage) {
  with_driver("c_version=1.1,fp64=0", [](Rig& rig) {
    EXPECT_EQ(outcome(rig, "", "x[0] = 1.5f + 2e-3f;"), "ran");
    EXPECT_TRUE(has_all(outcome(rig, "", "x[0] = 1.5;"), {"'1.5'"}));
    EXPECT_TRUE(has_all(outcome(rig, "", "double y = 1; x[0] = y;"), {"'double'"}));
    EXPECT_TRUE(has_all(outcome(rig, "inline void f() {}", ""), {"'inline'"}));
  });
}

TEST(FakeDriver, EnforcesAProfilesLimits) {
  with_driver("mali", [](Rig& rig) {
    EXPECT_EQ(outcome(rig, "", using_local_floats(8192), 64), "ran");
    EXPECT_TRUE(has_all(outcome(rig, "", using_local_floats(8192), 128), {"WORK_GROUP_SIZE"}));
    EXPECT_TRUE(has_all(outcome(rig, "", using_local_floats(9000)), {"OUT_OF_RESOURCES"}));
    EXPECT_TRUE(has_all(outcome(rig, "", "", 1, (size_t{1} << 30U) + 1), {"BUFFER_SIZE"}));
  });
  with_driver("apple_cpu", [](Rig& rig) {
    EXPECT_TRUE(has_all(outcome(rig, "", using_local_floats(8192), 2), {"WORK_GROUP_SIZE"}));
  });
}

TEST(FakeDriver, FaultsOnAnOverrun) {
  with_driver("guard_pages", [](Rig& rig) {
    EXPECT_EQ(outcome(rig, "", "x[1023] = 0;"), "ran");
    std::signal(SIGSEGV, [](int) { std::_Exit(::testing::Test::HasFailure() ? 1 : 0); });
    ADD_FAILURE() << outcome(rig, "", "x[1024] = 0;");
  });
}

}  // namespace
}  // namespace anygpu::testing
