#include "runtime/matrix_trials.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "autodiff/gradients.h"
#include "backends/built_in.h"
#include "device/disk_cache.h"
#include "graph/attention.h"
#include "graph/operators.h"
#include "runtime/bound_graph.h"
#include "support/error.h"
#include "support/text.h"
#include "support/warning.h"
#include "tuner/trials.h"

namespace anygpu {
namespace {

constexpr double kClearSpeedUp = 1.05;
constexpr int kTrialTimeFactor = 6;

constexpr const char* kFaster = "faster";
constexpr const char* kNoFaster = "no faster";

const std::array<MatrixTrial, 4> kMatrixTrials = {{{false, DType::float16},
                                                   {true, DType::float16},
                                                   {false, DType::bfloat16},
                                                   {true, DType::bfloat16}}};

bool& use_in(MatrixUnit& unit, const MatrixTrial& trial) {
  MatrixUnit::Uses& uses = trial.dtype == DType::float16 ? unit.float16 : unit.bfloat16;
  return trial.is_attention ? uses.attention : uses.products;
}

// Products with their operands in both layouts, or all three passes of attention.
Values work_of(const MatrixTrial& trial, const Values& operands) {
  if (trial.is_attention) {
    const Values narrow =
        map_to_vector(operands, [&](const Value& x) { return cast(x, trial.dtype); });
    const Value output =
        cast(attention({{.scale = 1.0 / 64, .diagonal = 0}}, {narrow[0], narrow[1], narrow[2]}),
             DType::float32);
    return concatenated({output}, vjp({output}, {operands[0]}, operands));
  }
  const auto flipped = [&](size_t i) { return transpose(operands[i], {1, 0}); };
  return {matmul(operands[0], flipped(1)), matmul(flipped(0), operands[2])};
}

// Small integers, whose products are exact with and without the unit.
class Workload {
 public:
  Workload(const std::shared_ptr<Device>& device, const MatrixTrial& trial, const Shape& shape)
      : arena_(device) {
    std::vector<Tensor> operands;
    for (unsigned seed = 0; seed < 3; ++seed) {
      operands.push_back(arena_.allocate("operand", {shape}));
      device->write(operands.back().address(), tuner::exact_operand({shape}, seed));
    }
    for (const Value& result : work_of(trial, map_to_vector(operands, &Tensor::value))) {
      results_.push_back({arena_.allocate("result", result.type()), result});
    }
    const Precision precision = trial.dtype == DType::float16 ? Precision::fp16 : Precision::bf16;
    graph_.emplace(device, results_, operands, Values(), precision, nullptr, Author::internal);
  }

  std::vector<std::vector<float>> results() {
    graph_->run();
    return map_to_vector(results_, [](const Assignment& each) { return each.tensor.read(); });
  }

  // Of the launches that multiply.
  double seconds() {
    const std::vector<LaunchTime> launches = graph_->profile();
    const auto flops = [](const LaunchTime& launch) { return launch.cost.flops; };
    const int64_t most = flops(std::ranges::max(launches, {}, flops));
    double sum = 0;
    for (const LaunchTime& launch : launches) sum += flops(launch) > most / 8 ? launch.seconds : 0;
    return sum;
  }

 private:
  Arena arena_;
  std::vector<Assignment> results_;
  std::optional<BoundGraph> graph_;
};

// The unit takes attention's weights in 16 bits, so a result may be off by some of those ulp.
std::string mismatch_between(const std::vector<float>& actual, const std::vector<float>& expected,
                             const MatrixTrial& trial) {
  const auto size = [](float x) { return std::abs(x); };
  const float allowed = trial.is_attention ? size(std::ranges::max(expected, {}, size)) / 32 : 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (std::abs(actual[i] - expected[i]) <= allowed) continue;
    return fmt::format("it gave {:.6g} where {:.6g} is right", actual[i], expected[i]);
  }
  return {};
}

// Takes "ID INDEX". Gives kFaster, kNoFaster, or what is wrong.
std::string verdict_on(const std::string& argument) {
  const std::vector<std::string> words = split(argument, ' ');
  const MatrixTrial trial =
      run_matrix_trial(*gpu_backend_of(words.at(0)), built_in_backends().at(words.at(0)),
                       kMatrixTrials.at(std::stoul(words.at(1))));
  if (!trial.mismatch.empty()) return trial.mismatch;
  return trial.speed_up > kClearSpeedUp ? kFaster : kNoFaster;
}

}  // namespace

constinit const DriverTaskHandler kMatrixTrialTask = {"matrix-trial", verdict_on};

// The reference is the device's plain kernels, which have passed their own known-answer test.
MatrixTrial run_matrix_trial(const codegen::GpuBackend& backend, DeviceInfo device,
                             MatrixTrial trial) {
  device.matrix_unit.float16 = device.matrix_unit.bfloat16 = {};
  const std::shared_ptr<Device> plain = backend.open_gpu(device, {});
  use_in(device.matrix_unit, trial) = true;
  const std::shared_ptr<Device> with_unit = backend.open_gpu(device, {});

  // No tile divides these.
  const Shape ragged = trial.is_attention ? Shape{1, 83, 2, 40} : Shape{136, 136};
  const auto actual = Workload(with_unit, trial, ragged).results();
  const auto expected = Workload(plain, trial, ragged).results();
  for (size_t i = 0; i < actual.size() && trial.mismatch.empty(); ++i) {
    trial.mismatch = mismatch_between(actual[i], expected[i], trial);
  }
  if (!trial.mismatch.empty()) return trial;

  // Large enough to fill the device, and no larger.
  const int64_t side = 256 * std::llround(std::sqrt(device.compute_units / 2.0 + 0.5));
  const Shape large = trial.is_attention ? Shape{1, side, side / 128, 64} : Shape{side, side};
  trial.speed_up =
      Workload(plain, trial, large).seconds() / Workload(with_unit, trial, large).seconds();
  return trial;
}

MatrixUnit proven_matrix_unit(const codegen::GpuBackend& backend, const DeviceInfo& device) {
  MatrixUnit unit = device.matrix_unit;
  if (unit.kind == MatrixUnit::Kind::none || device.kind != DeviceKind::gpu) return unit;
  const DiskCache verdicts(cache_folder("drivers"), "matrix units, test 1");
  const std::string driver = backend.driver_fingerprint(device.id).value_or("");
  for (size_t i = 0; i < kMatrixTrials.size(); ++i) {
    const MatrixTrial& trial = kMatrixTrials[i];
    if (trial.dtype == DType::bfloat16 && !unit.has_bfloat16) continue;
    const std::string argument = fmt::format("{} {}", device.id, i);
    const std::string key = argument + driver;
    std::optional<std::string> verdict = verdicts.find(key);
    if (!verdict) {
      if (i == 0) inform("Testing this GPU's matrix units, once; that takes some seconds");
      const os::Outcome outcome =
          run_driver_task([&] { return verdict_on(argument); }, {kMatrixTrialTask.name, argument},
                          kTrialTimeFactor);
      // A card that is full or busy now may pass next time.
      verdict = outcome.ending == os::Ending::returned ? outcome.text : describe_failure(outcome);
      if (outcome.ending != os::Ending::threw) verdicts.store(key, *verdict);
    }
    use_in(unit, trial) = *verdict == kFaster;
    if (*verdict == kFaster || *verdict == kNoFaster) continue;
    warn(fmt::format(
        "{} in {} on {} will be slower, because the matrix units failed their test: {}",
        trial.is_attention ? "attention" : "products", trial.dtype, describe(device), *verdict));
  }
  return unit;
}

}  // namespace anygpu
