#include "codegen/host_calls.h"

#include <algorithm>
#include <chrono>

namespace anygpu::codegen {

std::vector<Region> regions_of(const Launch& call, const LoopSchedule& loops,
                               const std::function<void*(int)>& memory_of) {
  std::vector<Region> regions;
  for (size_t i = 0; i < call.callee->parameters.size(); ++i) {
    const TensorType& type = call.callee->parameters[i].type;
    regions.push_back(
        {memory_of(call.buffers[i]), call.integers[i] * size_of(type.dtype), type.bytes()});
  }
  for (const MovingOffset& moving : call.moving_offsets) {
    regions[moving.integer].offset += loops.distance(moving.motion);
  }
  return regions;
}

void run_on_host(const Callee& callee, std::span<const Region> regions,
                 const std::function<void(const Region&, std::span<std::byte>)>& read,
                 const std::function<void(const Region&, std::span<const std::byte>)>& write) {
  std::vector<std::vector<std::byte>> copies;
  for (size_t i = 0; i < regions.size(); ++i) {
    std::vector<std::byte>& copy = copies.emplace_back(regions[i].bytes);
    if (callee.parameters[i].role != Callee::Role::write && !copy.empty()) read(regions[i], copy);
  }
  callee.on_host({copies.begin(), copies.end()});
  for (size_t i = 0; i < regions.size(); ++i) {
    if (callee.parameters[i].is_result() && !copies[i].empty()) write(regions[i], copies[i]);
  }
}

double seconds_per_run(const std::function<void(int repeats)>& run) {
  constexpr double kLongEnough = 1e-3;
  constexpr double kMostRepeats = 1000;
  const auto measure = [&](int repeats) {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    run(repeats);
    return std::chrono::duration<double>(Clock::now() - start).count() / repeats;
  };
  const double once = measure(1);
  if (once >= kLongEnough) return once;
  return measure(static_cast<int>(std::min(kLongEnough / once + 1, kMostRepeats)));
}

}  // namespace anygpu::codegen
