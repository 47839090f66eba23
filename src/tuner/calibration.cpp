#include "tuner/calibration.h"

#include <algorithm>

#include "codegen/tiles.h"
#include "compiler/fusion/products.h"
#include "device/driver_task.h"
#include "graph/primitives.h"
#include "support/error.h"
#include "support/warning.h"
#include "tuner/tune.h"

namespace anygpu::tuner {
namespace {

constexpr std::chrono::seconds kBudget{5};

// Large enough to fill the device, and no larger. The stride rules out Winograd.
Value typical_convolution(const DeviceInfo& device) {
  const int64_t batch = std::clamp(device.compute_units / 2, 1, 64);
  return convolution(input("images", {{batch, 32, 64, 64}}), input("filters", {{3, 3, 64, 128}}),
                     {{3, 1, 1, 1}, {3, 2, 1, 1}});
}

// Measures the tile sets and stores the winner, unless the cache has one or is not writable.
void calibrate_once(const codegen::GpuBackend& backend, const DeviceInfo& device,
                    TuningCache& cache) {
  // A GPU with one compute unit is a simulator.
  const bool is_real_gpu = device.kind == DeviceKind::gpu && device.compute_units > 1;
  const std::vector<TileSet>& sets = cache.tile_sets();
  if (!is_real_gpu || sets.size() < 2 || cache.has_chosen_tile_set() || !cache.can_keep()) return;
  inform("Choosing kernels for this GPU, once; that takes a few seconds");
  // In a child process, in case the driver crashes or hangs on a variant.
  const os::Outcome outcome = run_driver_task([&] { return measure_tile_sets(backend, device); },
                                              {kCalibrationTaskName, device.id});
  const bool succeeded = outcome.ending == os::Ending::returned;
  if (!succeeded) {
    warn(fmt::format("keeping the default kernels, because measuring failed: {}",
                     describe_failure(outcome)));
  }
  // Stored after a failure too, so that every later run starts at once and gives the same bits.
  cache.keep_tile_set(succeeded ? outcome.text : sets[0].name);
}

}  // namespace

std::string fastest_tile_set(codegen::GpuDevice& device, const std::vector<TileSet>& sets,
                             std::chrono::seconds budget) {
  const Clock::time_point deadline = Clock::now() + budget;
  Experiment experiment{typical_convolution(device.info()), {}};
  const ProductShape shape = product_shape(experiment.product);
  for (const TileSet& set : sets) {
    experiment.tilings.push_back({codegen::fastest_tiling(shape, set.tiles, device.info()).tile});
  }
  const std::vector<Trial> trials = run_trials(device, experiment, deadline);
  return std::string(sets[&best_of(trials) - trials.data()].name);
}

std::string measure_tile_sets(const codegen::GpuBackend& backend, const DeviceInfo& device) {
  return fastest_tile_set(*backend.open_gpu(device, {}), TuningCache(device).tile_sets(), kBudget);
}

codegen::GpuTarget::Override measured_tilings(const codegen::GpuBackend& backend,
                                              const DeviceInfo& device) {
  if (mode() == Mode::off) return {};
  const auto cache = std::make_shared<TuningCache>(device);
  calibrate_once(backend, device, *cache);
  return [cache](const ProductShape& shape) {
    return cache->winner(shape).value_or(cache->default_tiling(shape));
  };
}

}  // namespace anygpu::tuner
