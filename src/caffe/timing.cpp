#include "caffe/timing.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "caffe/fillers.h"
#include "caffe/net_definition.h"
#include "caffe/recorder.h"
#include "caffe/solver/trainer.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

constexpr int kWarmUpSteps = 10;
constexpr int kBlocks = 5;

// So small that thousands of steps on one batch leave the numbers ordinary.
constexpr double kLearningRate = 1e-6;

// Zeros would flatter the device: it draws less power on them, and runs faster.
void fill_inputs(const Net& net, Workspace& workspace) {
  proto::FillerParameter gaussian;
  gaussian.set_type("gaussian");
  for (const auto& [name, tensor] : net.inputs) {
    std::vector<float> values = fill(gaussian, tensor.type().shape, workspace.random);
    if (const auto rule = net.label_rules.find(tensor.value()); rule != net.label_rules.end()) {
      std::ranges::generate(
          values, [&] { return static_cast<float>(workspace.random() % rule->second.classes); });
    }
    tensor.write(values);
  }
}

Timing measure(const std::function<void()>& step, Program& program, Device& device,
               const TimingOptions& options) {
  const auto milliseconds_per_step = [&](int steps) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < steps; ++i) step();
    device.finish();
    const auto elapsed = std::chrono::steady_clock::now() - start;
    return std::chrono::duration<double, std::milli>(elapsed).count() / steps;
  };
  milliseconds_per_step(std::min(kWarmUpSteps, options.iterations));
  std::array<double, kBlocks> blocks{};
  for (double& block : blocks) block = milliseconds_per_step(options.iterations);
  std::ranges::sort(blocks);

  Timing timing;
  timing.step_ms = blocks[kBlocks / 2];
  timing.launches = program.launch_count();
  timing.peak_bytes = program.peak_bytes();
  if (options.profile) timing.profile = program.profile();
  return timing;
}

Timing time_training(Net& net, Workspace& workspace, const TimingOptions& options) {
  proto::SolverParameter solver;
  solver.set_momentum(0.9F);
  solver.set_weight_decay(0.0005F);
  Trainer trainer(solver, net, workspace);
  return measure([&] { trainer.step(kLearningRate, 0); }, trainer.program(), *workspace.device,
                 options);
}

Timing time_forward(Net& net, Workspace& workspace, const TimingOptions& options) {
  Recorder outputs(workspace.arena, Recorder::Keep::latest);
  outputs.record(net.outputs);
  if (net.loss) outputs.record(net.loss);
  Pass pass(net, workspace, {outputs.assignments()});
  return measure([&] { pass.run(); }, pass.program(), *workspace.device, options);
}

}  // namespace

Timing time_model(const Model& model, const std::shared_ptr<Device>& device,
                  const TimingOptions& options) {
  if (options.iterations < 1) throw UsageError("the number of iterations must be at least 1");
  Workspace workspace(device, 0);
  workspace.precision = model.precision;
  Net net = build_net(read_net(model, options.phase), workspace);
  for (const auto& path : model.weights) load_weights(path, {&net}, workspace);
  fill_inputs(net, workspace);

  const bool trains = options.phase == Phase::train && net.loss;
  Timing timing = (trains ? time_training : time_forward)(net, workspace, options);
  timing.trains = trains;
  timing.batch_size = net.batch_size;
  timing.precision = workspace.precision;
  return timing;
}

}  // namespace anygpu::caffe
