#include "tuner/workbench.h"

#include <algorithm>
#include <limits>

#include "backends/opencl/buffer.h"
#include "backends/opencl/launch_sequence.h"
#include "compiler/compile.h"
#include "compiler/fusion/products.h"
#include "support/error.h"
#include "tuner/operands.h"

namespace anygpu::tuner {
namespace {

// Variants take turns, because a card's clock drifts. A slow card gets fewer rounds.
constexpr int kMostRounds = 4;
constexpr std::chrono::seconds kTimeForRounds{1};

// A smaller gain may be noise.
constexpr double kClearlyFaster = 0.97;

// The two operands and the result are the first slots, each in a buffer of its own.
constexpr int kResult = 2;

Value source_of(Value operand) {
  while (!operand.is<op::Input>()) operand = Value(operand.input(0));
  return operand;
}

double seconds_of(Executable& executable) {
  double seconds = 0;
  for (const LaunchTime& launch : executable.profile()) seconds += launch.seconds;
  return seconds;
}

void check_equal(const std::vector<float>& actual, const std::vector<float>& expected) {
  const auto [ours, theirs] = std::ranges::mismatch(actual, expected);
  if (ours != actual.end()) fail("it gives {} where the default gives {}", *ours, *theirs);
}

// Only the default's failure ends an experiment.
template <typename Action>
void attempt(std::vector<Trial>& trials, size_t index, const Action& action) {
  if (!trials[index].problem.empty()) return;
  try {
    action();
  } catch (const Error& error) {
    if (index == 0) throw;
    trials[index].problem = error.what();
  }
}

void time_in_turns(std::vector<Trial>& trials,
                   const std::vector<std::unique_ptr<Executable>>& executables) {
  const Clock::time_point end = Clock::now() + kTimeForRounds;
  for (int round = 0; round < kMostRounds && (round == 0 || Clock::now() < end); ++round) {
    for (size_t i = 0; i < trials.size(); ++i) {
      attempt(trials, i, [&] {
        const double seconds = seconds_of(*executables[i]);
        if (round == 0 || seconds < trials[i].seconds) trials[i].seconds = seconds;
      });
    }
  }
}

}  // namespace

struct Workbench::Variant {
  opencl::GpuTarget tuning;
  Plan plan;
  std::vector<Place> places;

  std::vector<opencl::Launch> launches() const { return generate_launches(plan, places, tuning); }
};

const Trial& best_of(const std::vector<Trial>& trials) {
  const Trial* best = trials.data();
  double to_beat = best->seconds * kClearlyFaster;
  for (const Trial& trial : trials) {
    if (!trial.problem.empty() || trial.seconds >= to_beat) continue;
    best = &trial;
    to_beat = trial.seconds;
  }
  return *best;
}

Workbench::Workbench(const DeviceInfo& device) : Workbench(device, opencl::find_by_id(device.id)) {}

Workbench::Workbench(DeviceInfo device, const opencl::FoundDevice& found)
    : device_(std::move(device)),
      queue_(std::make_shared<opencl::Queue>(found)),
      uploader_(*queue_, found.info.max_buffer_bytes),
      library_(std::make_shared<opencl::KernelLibrary>(*queue_, found.info)) {}

void Workbench::build(const std::vector<Experiment>& experiments) {
  std::vector<opencl::Launch> launches;
  for (const auto& [product, tilings] : experiments) {
    for (const opencl::Tiling& tiling : tilings) {
      try {
        std::ranges::move(plan(product, tiling).launches(), std::back_inserter(launches));
      } catch (const Error&) {
        continue;  // run() reports it
      }
    }
  }
  library_->build(launches);
}

std::vector<Trial> Workbench::run(const Experiment& experiment, Clock::time_point deadline) {
  const Value& product = experiment.product;
  Buffers buffers;
  for (const Value& operand : product.inputs()) {
    const std::vector<std::byte> bytes = exact_operand(source_of(operand).type(), buffers.size());
    buffers.push_back(allocate(std::ssize(bytes)));
    uploader_.write(opencl::memory_of(*buffers.back()), 0, bytes);
  }
  buffers.push_back(allocate(product.type().bytes()));

  std::vector<float> expected(product.size());
  std::vector<float> actual(product.size());
  std::vector<Trial> trials;
  std::vector<std::unique_ptr<Executable>> executables;
  for (const opencl::Tiling& tiling : experiment.tilings) {
    const bool is_default = trials.empty();
    if (!is_default && Clock::now() > deadline) break;
    trials.push_back({tiling});
    std::unique_ptr<Executable>& executable = executables.emplace_back();
    attempt(trials, trials.size() - 1, [&] {
      executable = load(plan(product, tiling), buffers, is_default);
      compute(*executable, *buffers[kResult], is_default ? expected : actual);
      if (!is_default) check_equal(actual, expected);
    });
  }
  time_in_turns(trials, executables);
  return trials;
}

Workbench::Variant Workbench::plan(const Value& product, const opencl::Tiling& tiling) const {
  opencl::GpuTarget tuning(device_, [tiling](const ProductShape&) { return tiling; });
  const ProductShape shape = product_shape(product);
  Plan plan =
      compile({{source_of(product.input(0)), {}}, {source_of(product.input(1)), {}}, {{}, product}},
              tuning, shape.precision);
  if (plan.products.size() != 1 || product_shape(plan.products[0]) != shape) {
    fail("alone, it is compiled as another product");
  }
  std::vector<Place> places;
  for (const Slot& slot : plan.slots) {
    const int buffer = slot.slab < 0 ? static_cast<int>(places.size()) : kResult + 1 + slot.slab;
    places.push_back({buffer, slot.offset});
  }
  return {std::move(tuning), std::move(plan), std::move(places)};
}

std::shared_ptr<Buffer> Workbench::allocate(int64_t bytes) const {
  return std::make_shared<opencl::DeviceBuffer>(*queue_, bytes, std::make_shared<int64_t>());
}

std::unique_ptr<Executable> Workbench::load(const Variant& variant, Buffers buffers,
                                            bool may_change) {
  for (const int64_t bytes : variant.plan.slab_bytes) buffers.push_back(allocate(bytes));
  const std::vector<opencl::Launch> wanted = variant.launches();
  library_->build(wanted);
  if (!may_change) {
    for (const opencl::Launch& launch : wanted) library_->kernel_for(launch);  // fails if refused
  }
  auto launches = opencl::build_launches(library_, variant.plan, variant.places, variant.tuning);
  if (!may_change) {
    if (launches[0].launch.name != wanted[0].name) {
      fail("the driver does not allow it {} work-items in a group", wanted[0].group_size);
    }
    for (opencl::ReadyLaunch& launch : launches) launch.replace = nullptr;
  }
  return std::make_unique<opencl::LaunchSequence>(queue_, std::move(launches),
                                                  Placement{std::move(buffers), {}});
}

// Spoils the result first, or a variant that writes nothing would pass with its predecessor's.
void Workbench::compute(Executable& executable, const Buffer& result, std::vector<float>& values) {
  std::ranges::fill(values, std::numeric_limits<float>::quiet_NaN());
  uploader_.write(opencl::memory_of(result), 0, std::as_bytes(std::span(values)));
  executable.run();
  queue_->read(opencl::memory_of(result), 0, std::as_writable_bytes(std::span(values)));
}

}  // namespace anygpu::tuner
