#include "caffe/run/evaluation.h"

#include "caffe/io/net_definition.h"
#include "caffe/net/weights.h"
#include "caffe/run/evaluator.h"
#include "caffe/run/memory_budget.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

// Updates `mean`, which covers `count - 1` batches, with one more batch.
void include_batch(Evaluation& mean, const Evaluation& batch, int count) {
  const auto include = [&](float& average, float value) {
    average = static_cast<float>((static_cast<double>(average) * (count - 1) + value) / count);
  };
  include(mean.loss, batch.loss);
  for (size_t i = 0; i < mean.outputs.size(); ++i) {
    std::vector<float>& values = mean.outputs[i].values;
    for (size_t j = 0; j < values.size(); ++j) include(values[j], batch.outputs[i].values[j]);
  }
}

struct EvaluationJob {
  EvaluationJob(Workspace& workspace, const NetDefinition& definition)
      : net(build_net(definition, workspace)), evaluator(net, workspace) {}

  Net net;
  NetEvaluator evaluator;
};

}  // namespace

NetEvaluator::NetEvaluator(Net& net, Workspace& workspace)
    : net_(net),
      sums_(results_of(net, workspace.arena, Recorder::Keep::sum)),
      pass_(net, workspace, {sums_.assignments()}) {}

Evaluation NetEvaluator::run(int batches, const std::function<void()>& after_batch) {
  sums_.clear();
  for (int batch = 0; batch < batches; ++batch) {
    pass_.run();
    if (after_batch) after_batch();
  }
  return {net_.loss ? sums_.read(net_.loss, batches)[0] : 0, sums_.read(net_.outputs, batches)};
}

Evaluation evaluate(const Model& model, const std::shared_ptr<Device>& device,
                    const EvaluationOptions& options) {
  if (options.iterations < 1) throw UsageError("the number of iterations must be at least 1");
  Workspace workspace(device);
  workspace.precision = model.precision;
  workspace.on_note = options.on_note;
  const NetDefinition definition = read_net(model, Phase::test);
  const auto job = plan_job<EvaluationJob>(workspace, model.memory_limit, definition);
  load_trained_weights(model.weights, job->net, workspace);
  workspace.load_graphs();
  NetEvaluator& evaluator = job->evaluator;
  if (!options.on_batch) return evaluator.run(options.iterations);

  Evaluation mean;
  for (int index = 0; index < options.iterations; ++index) {
    const Evaluation batch = evaluator.run(1);
    options.on_batch(index, batch.outputs);
    if (index == 0) mean = batch;
    include_batch(mean, batch, index + 1);
  }
  return mean;
}

}  // namespace anygpu::caffe
