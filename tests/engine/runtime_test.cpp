#include <numeric>

#include "backends/built_in.h"
#include "engine/harness.h"
#include "engine/poses.h"
#include "graph/checks.h"
#include "ops/arrays.h"
#include "runtime/devices.h"

namespace anygpu::testing {
namespace {

using Floats = std::vector<float>;

constexpr int64_t kMebibyte = 1 << 20;

class Runtime : public ::testing::Test {
 protected:
  // A second device, with little memory.
  static std::shared_ptr<Device> small_device(int64_t memory_bytes, int64_t max_buffer_bytes) {
    DeviceInfo info = posed_info();
    info.memory_bytes = memory_bytes;
    info.max_buffer_bytes = max_buffer_bytes;
    return open_device(info);
  }

  const std::shared_ptr<Device> device_ = posed_device();
  Arena arena_{device_};
  const Tensor sum_ = arena_.allocate("sum", {{3}});
  const Feed step_ = input("step", {{}});
};

TEST_F(Runtime, TensorsStartAsZerosAndDoNotOverlap) {
  const Tensor bytes = arena_.allocate("bytes", {{5}, DType::uint8});
  const Tensor empty = arena_.allocate("empty", {{0}});
  const Tensor last = arena_.allocate("last", {{2}});
  bytes.write(std::vector<uint8_t>(5, 9));
  empty.write(Floats{});
  EXPECT_EQ(sum_.read(), Floats(3, 0));
  EXPECT_EQ(last.read(), Floats(2, 0));
  EXPECT_EQ(empty.read(), Floats{});
  EXPECT_EQ(last.address().buffer, sum_.address().buffer);
  EXPECT_EQ(last.address().offset % kTensorAlignment, 0);
  EXPECT_EQ(arena_.used_bytes(), 12 + 5 + 8);
}

TEST_F(Runtime, AWriteLargerThanAllStagingMemoryArrivesWhole) {
  std::vector<int32_t> numbers(5 * kMebibyte + 3);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Tensor tensor = Arena(device_).allocate("large", {{std::ssize(numbers)}, DType::int32});
  std::vector<int32_t> reused = numbers;
  tensor.write(reused);
  std::fill(reused.begin(), reused.end(), 0);
  EXPECT_TRUE(tensor.read<int32_t>() == numbers);
}

TEST_F(Runtime, AFailedCheckIsThrownWhenAnyTensorOfTheArenaIsRead) {
  const Tensor copy = arena_.allocate("copy", {{3}});
  const Value label = checked_indices(step_, {.end = 3, .ignored = 255}, {"label ", " is wrong"});
  BoundGraph program(device_, {{sum_, sum_.value() + label}}, {}, {step_});
  const auto run_with = [&](std::initializer_list<float> labels) {
    for (const float each : labels) {
      program.set(step_, each);
      program.run();
    }
  };
  run_with({0, 2, 255});
  EXPECT_EQ(sum_.read(), Floats(3, 257));
  run_with({-1.5, 3, 1});
  EXPECT_TRUE(fails_with([&] { copy.read(); }, {"label -1.5 is wrong"}));
}

TEST_F(Runtime, EachRunSeesItsOwnFeedsHoweverFarTheHostIsAhead) {
  BoundGraph program(device_, {{sum_, sum_.value() + step_}}, {}, {step_});
  for (int i = 1; i <= 1000; ++i) {
    program.set(step_, static_cast<float>(i));
    program.run();
  }
  EXPECT_EQ(sum_.read(), Floats(3, 500500));
}

TEST_F(Runtime, FeedsStartAsZerosAndKeepTheirContent) {
  const Feed row = input("row", {{3}, DType::uint8});
  const Feed unused = input("unused", {{}});
  BoundGraph program(device_, {{sum_, sum_.value() + step_ + cast(row, DType::float32)}}, {sum_},
                     {row, unused, step_});
  program.run();
  EXPECT_EQ(sum_.read(), Floats(3, 0));
  program.stage(row)[1] = std::byte{10};
  program.set(unused, 7.0F);
  program.run();
  program.set(step_, 1.0F);
  program.run();
  program.run();
  EXPECT_EQ(sum_.read(), (Floats{2, 32, 2}));
}

TEST_F(Runtime, AProgramKeepsItsMemoryAlive) {
  const auto make_program = [&] {
    const Tensor ones = Arena(device_).allocate("ones", {{3}});
    ones.write(Floats(3, 1));
    return BoundGraph(device_, {{sum_, sum_.value() + ones.value()}}, {ones});
  };
  make_program().run();
  EXPECT_EQ(sum_.read(), Floats(3, 1));
}

TEST_F(Runtime, AProgramWithNothingToDoLaunchesNothing) {
  BoundGraph program(device_, {}, {sum_});
  program.run();
  EXPECT_EQ(program.launch_count(), 0);
  EXPECT_EQ(program.peak_bytes(), 0);
}

TEST_F(Runtime, ProfilesEachLaunchUnderItsOrigin) {
  const OriginScope origin("counter");
  BoundGraph program(device_, {{sum_, sum_.value() + step_}}, {}, {step_});
  const std::vector<LaunchTime> times = program.profile();
  ASSERT_EQ(times.size(), 1U);
  EXPECT_EQ(program.launch_count(), 1);
  EXPECT_EQ(program.peak_bytes(), 12 + 4);
  EXPECT_GT(times[0].seconds, 0);
  EXPECT_EQ(times[0].origins, std::vector<std::string>{"counter"});
}

TEST_F(Runtime, NamesWhatIsWrongWithAProgram) {
  const auto building = [&](const std::vector<Assignment>& assignments) {
    return [=, this] { const BoundGraph program(device_, assignments, {}); };
  };
  const Value same = sum_.value();
  EXPECT_TRUE(fails_with(building({{sum_, same + step_}}), {"\"step\"", "neither a feed"}));
  EXPECT_TRUE(fails_with(building({{sum_, total(same)}}), {"\"sum\"", "float32[3]", "float32[]"}));
  EXPECT_TRUE(fails_with(building({{sum_, same}, {sum_, -same}}), {"\"sum\"", "twice"}));
  const Tensor foreign = Arena(open_posed_device()).allocate("foreign", {{3}});
  EXPECT_TRUE(fails_with(building({{foreign, full({3}, 1)}}), {"\"foreign\"", "another device"}));
}

TEST_F(Runtime, RefusesBytesOfTheWrongSize) {
  BoundGraph program(device_, {}, {}, {step_});
  EXPECT_TRUE(fails_with([&] { sum_.write(Floats(4)); }, {"\"sum\"", "12 bytes, not 16"}));
  EXPECT_TRUE(fails_with([&] { program.set(step_, 1.0); }, {"\"step\"", "4 bytes, not 8"}));
  EXPECT_TRUE(fails_with([&] { program.stage(sum_.value()); }, {"not a feed"}));
}

TEST_F(Runtime, NamesATensorThatIsLargerThanABuffer) {
  Arena arena(small_device(64 * kMebibyte, kMebibyte));
  EXPECT_TRUE(fails_with(
      [&] {
        arena.allocate("weights", {{1024, 512}});
      },
      {"\"weights\"", "needs 2 MiB", "at most 1 MiB"}));
  const Tensor first = arena.allocate("first", {{512, 512}});
  EXPECT_NE(arena.allocate("second", {{1}}).address().buffer, first.address().buffer);
}

TEST_F(Runtime, CountsMemoryUntilItIsFreed) {
  if (!tests_generated_kernels()) GTEST_SKIP() << "the system counts the cpu device's memory";
  const auto device = small_device(3 * kMebibyte, 2 * kMebibyte);
  auto held = device->allocate(2 * kMebibyte);
  EXPECT_TRUE(
      fails_with([&] { device->allocate(2 * kMebibyte); }, {"has 3 MiB", "2 MiB are in use"}));
  held.reset();
  EXPECT_NE(device->allocate(2 * kMebibyte), nullptr);
}

TEST_F(Runtime, RefusesAPlanThatDoesNotFit) {
  const auto building = [](int64_t extent) {
    return [=] {
      const auto device = small_device(2 * kMebibyte, kMebibyte);
      const Tensor column = Arena(device).allocate("column", {{extent, 2}});
      const OriginScope origin("square");
      const Value first = matmul(column.value(), matrix_transpose(column.value()));
      const Value second = matmul(first, first);
      const BoundGraph program(device, {{column, matmul(matmul(second, first), column.value())}},
                               {});
    };
  };
  EXPECT_TRUE(fails_with(building(500), {"has 2 MiB", "smaller batch"}));
  EXPECT_TRUE(fails_with(building(1024), {"square", "4 MiB", "1 MiB"}));
}

TEST_F(Runtime, NamesADeviceThatIsGone) {
  DeviceInfo info = posed_info();
  for (const std::string id : {"opencl99:0", "vulkan99"}) {
    info.id = id;
    if (gpu_backend_of(id) == nullptr) continue;
    EXPECT_TRUE(fails_with([&] { open_gpu(info); }, {"cannot open " + id}));
  }
}

}  // namespace
}  // namespace anygpu::testing
