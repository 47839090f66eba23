#include "tuner/trials.h"

#include <algorithm>
#include <limits>

#include "compiler/compile.h"
#include "compiler/fusion/products.h"
#include "support/error.h"

namespace anygpu::tuner {
namespace {

using Buffers = std::vector<std::shared_ptr<Buffer>>;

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

// A product, compiled alone with one tiling.
struct Variant {
  codegen::GpuTarget target;
  Plan plan;
  std::vector<Place> places;
};

Variant variant_of(const DeviceInfo& device, const Value& product, const codegen::Tiling& tiling) {
  codegen::GpuTarget target(device, [tiling](const ProductShape&) { return tiling; });
  const ProductShape shape = product_shape(product);
  Plan plan =
      compile({{source_of(product.input(0)), {}}, {source_of(product.input(1)), {}}, {{}, product}},
              target, shape.precision);
  if (plan.products.size() != 1 || product_shape(plan.products[0]) != shape) {
    fail("alone, it is compiled as another product");
  }
  std::vector<Place> places;
  for (const Slot& slot : plan.slots) {
    const int buffer = slot.slab < 0 ? static_cast<int>(places.size()) : kResult + 1 + slot.slab;
    places.push_back({buffer, slot.offset});
  }
  return {std::move(target), std::move(plan), std::move(places)};
}

std::unique_ptr<Executable> load_variant(codegen::GpuDevice& device, const Variant& variant,
                                         Buffers buffers, codegen::OnRefusal on_refusal) {
  for (const int64_t bytes : variant.plan.slab_bytes) buffers.push_back(device.allocate(bytes));
  const auto address = [&](const Place& at) { return Address{buffers[at.buffer], at.offset}; };
  const std::vector<Address> addresses = map_to_vector(variant.places, address);
  return device.load_for(variant.target, variant.plan, addresses, on_refusal);
}

// Fills the result with NaN first. Otherwise a variant that writes nothing would pass with the
// result of the one before it.
void compute(Device& device, Executable& executable, const Address& result,
             std::vector<float>& values) {
  std::ranges::fill(values, std::numeric_limits<float>::quiet_NaN());
  device.write(result, std::as_bytes(std::span(values)));
  executable.run();
  device.read(result, std::as_writable_bytes(std::span(values)));
}

}  // namespace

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

void precompile(codegen::GpuDevice& device, const std::vector<Experiment>& experiments) {
  std::vector<codegen::Launch> launches;
  for (const auto& [product, tilings] : experiments) {
    for (const codegen::Tiling& tiling : tilings) {
      try {
        const auto [target, plan, places] = variant_of(device.info(), product, tiling);
        std::ranges::move(generate_launches(plan, places, target, device.dialect()),
                          std::back_inserter(launches));
      } catch (const Error&) {
        continue;  // run_trials() reports it
      }
    }
  }
  device.precompile(launches);
}

std::vector<Trial> run_trials(codegen::GpuDevice& device, const Experiment& experiment,
                              Clock::time_point deadline) {
  const Value& product = experiment.product;
  Buffers buffers;
  for (const Value& operand : product.inputs()) {
    const std::vector<std::byte> bytes = exact_operand(source_of(operand).type(), buffers.size());
    device.write({buffers.emplace_back(device.allocate(std::ssize(bytes)))}, bytes);
  }
  buffers.push_back(device.allocate(product.type().bytes()));

  std::vector<float> expected(product.size());
  std::vector<float> actual(product.size());
  std::vector<Trial> trials;
  std::vector<std::unique_ptr<Executable>> executables;
  for (const codegen::Tiling& tiling : experiment.tilings) {
    const bool is_default = trials.empty();
    if (!is_default && Clock::now() > deadline) break;
    trials.push_back({tiling});
    std::unique_ptr<Executable>& executable = executables.emplace_back();
    attempt(trials, trials.size() - 1, [&] {
      executable =
          load_variant(device, variant_of(device.info(), product, tiling), buffers,
                       is_default ? codegen::OnRefusal::simplify : codegen::OnRefusal::fail);
      compute(device, *executable, {buffers[kResult]}, is_default ? expected : actual);
      if (!is_default) check_equal(actual, expected);
    });
  }
  time_in_turns(trials, executables);
  return trials;
}

}  // namespace anygpu::tuner
