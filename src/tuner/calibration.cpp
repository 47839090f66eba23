#include "tuner/calibration.h"

#include <algorithm>

#include "backends/opencl/drivers.h"
#include "codegen/tiles.h"
#include "compiler/fusion/products.h"
#include "graph/primitives.h"
#include "os/process.h"
#include "support/error.h"
#include "support/warning.h"
#include "tuner/workbench.h"

namespace anygpu::tuner {
namespace {

constexpr std::chrono::seconds kBudget{5};

// Large enough to fill the device, and no larger. With a stride, it is always one direct product.
Value typical_convolution(const DeviceInfo& device) {
  const int64_t batch = std::clamp(device.compute_units / 2, 1, 64);
  return convolution(input("images", {{batch, 32, 64, 64}}), input("filters", {{3, 3, 64, 128}}),
                     {{3, 1, 1, 1}, {3, 2, 1, 1}});
}

bool is_switched_off() {
  const std::string word = os::environment("ANYGPU_TUNING").value_or("on");
  if (word != "on" && word != "off") {
    throw UsageError(fmt::format("ANYGPU_TUNING takes on or off, not \"{}\"", word));
  }
  return word == "off";
}

}  // namespace

std::string fastest_tile_set(const DeviceInfo& device, const std::vector<TileSet>& sets,
                             std::chrono::seconds budget) {
  const Clock::time_point deadline = Clock::now() + budget;
  Experiment experiment{typical_convolution(device), {}};
  const ProductShape shape = product_shape(experiment.product);
  for (const TileSet& set : sets) {
    experiment.tilings.push_back({opencl::fastest_tiling(shape, set.tiles, device).tile});
  }
  const std::vector<Trial> trials = Workbench(device).run(experiment, deadline);
  return std::string(sets[&best_of(trials) - trials.data()].name);
}

void calibrate_once(const DeviceInfo& device, Choices& choices) {
  // A GPU with one compute unit is a simulator.
  const bool is_real_gpu = device.kind == DeviceKind::gpu && device.compute_units > 1;
  const std::vector<TileSet>& sets = choices.tile_sets();
  if (!is_real_gpu || sets.size() < 2 || choices.has_chosen_tile_set() || !choices.can_keep()) {
    return;
  }
  inform("Choosing kernels for this GPU, once; that takes a few seconds");
  // Apart, so that a driver that crashes or hangs on a variant costs a bounded time.
  const os::Outcome outcome =
      opencl::run_apart([&] { return fastest_tile_set(device, sets, kBudget); });
  const bool succeeded = outcome.ending == os::Ending::returned;
  if (!succeeded) {
    warn(fmt::format("keeping the default kernels, because measuring failed: {}",
                     opencl::failure_in(outcome)));
  }
  // Also after a failure, so that every later run starts at once and gives the same bits.
  choices.keep_tile_set(succeeded ? outcome.text : sets[0].name);
}

opencl::GpuTarget::Override measured_tilings(const DeviceInfo& device) {
  if (is_switched_off()) return {};
  const auto choices = std::make_shared<Choices>(device);
  calibrate_once(device, *choices);
  return [choices](const ProductShape& shape) {
    return choices->winner(shape).value_or(choices->default_tiling(shape));
  };
}

}  // namespace anygpu::tuner
