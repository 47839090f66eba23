// Trials that time a device, by the host's clock.
#include <chrono>

#include "doctor/suite.h"
#include "doctor/workloads.h"
#include "graph/operators.h"
#include "runtime/ceilings.h"
#include "tuner/tuning_cache.h"

namespace anygpu::doctor {
namespace {

// The mean of enough calls to time well, after one that may compile.
double seconds_per_call(Device& device, const std::function<void()>& action) {
  using Clock = std::chrono::steady_clock;
  action();
  device.finish();
  for (int64_t calls = 1;; calls *= 4) {
    const Clock::time_point start = Clock::now();
    for (int64_t i = 0; i < calls; ++i) action();
    device.finish();
    const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    if (seconds > 0.125) return seconds / static_cast<double>(calls);
  }
}

double milliseconds_for(const Workload& workload, const DeviceInfo& info) {
  const auto device = open_untuned(info);
  LoadedWorkload loaded = load(workload, device, Precision::fp32);
  return 1e3 * seconds_per_call(*device, [&] { loaded.graph.run(); });
}

double upload_rate(const DeviceInfo& info) {
  const auto device = open_untuned(info);
  const std::vector<std::byte> bytes(size_t{16} << 20U);
  const Address address{device->allocate(std::ssize(bytes))};
  return static_cast<double>(bytes.size()) /
         seconds_per_call(*device, [&] { device->write(address, bytes); });
}

}  // namespace

std::vector<Trial> speed_trials(const DeviceInfo& device) {
  const auto timed = [&](const char* name, const Workload& workload) {
    return Trial{name, "ms", [=] { return milliseconds_for(workload, device); }};
  };
  std::vector<Trial> trials = {
      {"a copy", "GB/s", [=] { return measure_bandwidth(open_untuned(device)) / 1e9; }},
      {"an upload", "GB/s", [=] { return upload_rate(device) / 1e9; }},
      timed("a tiny launch", [](Inputs& inputs) { return Values{inputs.random({4}) + 1}; }),
      timed("a residual block's step",
            [](Inputs& inputs) { return residual_block(inputs, 16, 28, 128); }),
      timed("a transformer block's step",
            [](Inputs& inputs) { return transformer_block(inputs, 512, 12); }),
  };
  for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
    trials.push_back({"a matrix product in " + std::string(name_of(precision)), "GFLOPS",
                      [=] { return measure_flops(open_untuned(device), precision) / 1e9; }});
  }
  for (const codegen::Tile& tile : tiles_of(device)) {
    trials.push_back(
        {"a matrix product with the tile " + tuner::describe(codegen::Tiling{tile}), "GFLOPS",
         [=] { return measure_flops(open_with_tile(device, tile), Precision::fp32) / 1e9; }});
  }
  return trials;
}

}  // namespace anygpu::doctor
