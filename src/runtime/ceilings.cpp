#include "runtime/ceilings.h"

#include <algorithm>
#include <functional>
#include <random>

#include "graph/primitives.h"
#include "runtime/bound_graph.h"

namespace anygpu {
namespace {

constexpr double kLongEnoughSeconds = 0.002;

// Work on square matrices.
struct Trial {
  int64_t smallest_side;
  int64_t largest_side;
  int growth;  // of the work, when the side doubles
  std::function<LaunchTime(int64_t side)> run;
};

// A device draws less power on zeros, and runs faster.
Tensor random_matrix(Arena& arena, int64_t side) {
  std::minstd_rand random(side);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<float> values(side * side);
  const auto first_row_end = values.begin() + side;
  std::generate(values.begin(), first_row_end, [&] { return uniform(random); });
  for (int64_t row = 1; row < side; ++row) {
    std::rotate_copy(values.begin(), values.begin() + row, first_row_end,
                     values.begin() + row * side);
  }
  Tensor matrix = arena.allocate("operand", {{side, side}});
  matrix.write(values);
  return matrix;
}

// The launch that does the work, without any that convert its operands or add up its parts.
LaunchTime main_launch(const std::shared_ptr<Device>& device, int64_t side, Precision precision,
                       const std::function<Value(const Value&)>& function) {
  Arena arena(device);
  const Tensor operand = random_matrix(arena, side);
  const Tensor result = arena.allocate("result", operand.type());
  BoundGraph program(device, {{result, function(operand.value())}}, {operand}, {}, precision,
                     nullptr, Author::internal);
  return std::ranges::max(program.profile(), {},
                          [](const LaunchTime& launch) { return launch.cost.flops; });
}

// Grows the matrices until a launch takes long enough to time. Each size costs a kernel build, so
// it skips sizes that are predicted to be too small.
LaunchTime run_long_enough(const DeviceInfo& device, const Trial& trial) {
  const auto fits = [&](int64_t side) {
    const int64_t bytes = side * side * size_of(DType::float32);
    return side <= trial.largest_side && bytes <= device.max_buffer_bytes &&
           6 * bytes <= memory_budget(device);
  };
  int64_t side = trial.smallest_side;
  while (true) {
    LaunchTime launch = trial.run(side);
    const int64_t tried = side;
    for (double expected = launch.seconds; expected < kLongEnoughSeconds && fits(2 * side);
         side *= 2) {
      expected *= trial.growth;
    }
    if (side == tried) return launch;
  }
}

}  // namespace

double measure_flops(const std::shared_ptr<Device>& device, Precision precision) {
  const auto square = [&](int64_t side) {
    return main_launch(device, side, precision, [](const Value& x) { return matmul(x, x); });
  };
  const LaunchTime launch = run_long_enough(
      device->info(), {.smallest_side = 256, .largest_side = 4096, .growth = 8, .run = square});
  return static_cast<double>(launch.cost.flops) / launch.seconds;
}

double measure_bandwidth(const std::shared_ptr<Device>& device) {
  const auto copy = [&](int64_t side) {
    return main_launch(device, side, Precision::fp32, std::identity());
  };
  const LaunchTime launch = run_long_enough(
      device->info(), {.smallest_side = 512, .largest_side = 8192, .growth = 4, .run = copy});
  return static_cast<double>(launch.cost.bytes) / launch.seconds;
}

}  // namespace anygpu
