#include "caffe/run/timing.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "caffe/io/net_definition.h"
#include "caffe/net/fillers.h"
#include "caffe/net/pass.h"
#include "caffe/run/memory_budget.h"
#include "caffe/solver/trainer.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

constexpr int kWarmUpSteps = 10;
constexpr int kBlocks = 5;

// So small that thousands of steps on one batch leave the numbers ordinary.
constexpr double kLearningRate = 1e-6;

// Zeros would give too good a time, because the device draws less power on them and runs faster.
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

Timing measure(const std::function<void()>& step, BoundGraph& graph, Device& device,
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
  timing.launches = graph.launch_count();
  timing.peak_bytes = graph.peak_bytes();
  if (options.profile) timing.profile = graph.profile();
  return timing;
}

// A net, and the step of it that is timed.
class Step {
 public:
  Step(Workspace& workspace, const NetDefinition& definition)
      : net_(build_net(definition, workspace)) {
    if (definition.state.phase() == proto::TRAIN && net_.loss) {
      solver_.set_momentum(0.9F);
      solver_.set_weight_decay(0.0005F);
      trainer_ = std::make_unique<Trainer>(solver_, net_, workspace);
      return;
    }
    const Recorder outputs = results_of(net_, workspace.arena, Recorder::Keep::latest);
    forward_ = std::make_unique<Pass>(net_, workspace, Work{outputs.assignments()});
  }

  const Net& net() const { return net_; }
  bool trains() const { return trainer_ != nullptr; }
  BoundGraph& graph() { return trains() ? trainer_->graph() : forward_->graph(); }
  void run() { trains() ? trainer_->step(kLearningRate, 0) : forward_->run(); }

 private:
  Net net_;
  proto::SolverParameter solver_;
  std::unique_ptr<Trainer> trainer_;
  std::unique_ptr<Pass> forward_;
};

}  // namespace

Timing time_model(const Model& model, const std::shared_ptr<Device>& device,
                  const TimingOptions& options) {
  if (options.iterations < 1) throw UsageError("the number of iterations must be at least 1");
  Workspace workspace(device, 0);
  workspace.precision = model.precision;
  const NetDefinition definition = read_net(model, options.phase);
  const auto step = plan_job<Step>(workspace, model.memory_limit, definition);
  for (const auto& path : model.weights) load_weights(path, {&step->net()}, workspace);
  fill_inputs(step->net(), workspace);
  workspace.load_graphs();

  Timing timing = measure([&] { step->run(); }, step->graph(), *device, options);
  timing.trains = step->trains();
  timing.batch_size = step->net().batch_size;
  timing.precision = workspace.precision;
  return timing;
}

}  // namespace anygpu::caffe
