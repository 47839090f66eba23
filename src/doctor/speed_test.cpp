#include "doctor/speed_test.h"

#include <chrono>

#include "graph/primitives.h"
#include "runtime/program.h"

namespace anygpu::doctor {
namespace {

constexpr int64_t kSmallestSide = 256;
constexpr int64_t kLargestSide = 4096;
constexpr double kLongEnoughSeconds = 0.002;
constexpr int kRuns = 4;

double seconds_per_product(const std::shared_ptr<Device>& device, int64_t side) {
  Arena arena(device);
  const Tensor a = arena.allocate("a", {{side, side}});
  const Tensor b = arena.allocate("b", {{side, side}});
  const Tensor c = arena.allocate("c", {{side, side}});
  Program program(device, {{c, matmul(a.value(), b.value())}}, {a, b});
  program.run();
  device->finish();

  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < kRuns; ++i) program.run();
  device->finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / kRuns;
}

bool fits(const DeviceInfo& device, int64_t side) {
  const int64_t bytes = side * side * size_of(DType::float32);
  return side <= kLargestSide && bytes <= device.max_buffer_bytes &&
         8 * bytes <= device.memory_bytes;
}

}  // namespace

double measure_flops(const std::shared_ptr<Device>& device) {
  for (int64_t side = kSmallestSide;; side *= 2) {
    const double seconds = seconds_per_product(device, side);
    if (seconds >= kLongEnoughSeconds || !fits(device->info(), 2 * side)) {
      return static_cast<double>(2 * side * side * side) / seconds;
    }
  }
}

}  // namespace anygpu::doctor
