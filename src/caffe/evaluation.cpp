#include "caffe/evaluation.h"

#include "caffe/budget.h"
#include "caffe/net_definition.h"
#include "caffe/scorer.h"
#include "caffe/trained_weights.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

// Makes `mean`, which is over `count - 1` batches, the mean over one more.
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

struct Scoring {
  Scoring(Workspace& workspace, const NetDefinition& definition)
      : net(build_net(definition, workspace)), scorer(net, workspace) {}

  Net net;
  Scorer scorer;
};

}  // namespace

Evaluation evaluate(const Model& model, const std::shared_ptr<Device>& device,
                    const EvaluationOptions& options) {
  if (options.iterations < 1) throw UsageError("the number of iterations must be at least 1");
  Workspace workspace(device);
  workspace.precision = model.precision;
  workspace.on_note = options.on_note;
  const NetDefinition definition = read_net(model, Phase::test);
  const auto scoring = plan_job<Scoring>(workspace, model.memory_limit, definition);
  load_trained_weights(model.weights, scoring->net, workspace);
  workspace.load_programs();
  Scorer& scorer = scoring->scorer;
  if (!options.on_batch) return scorer.score(options.iterations);

  Evaluation mean;
  for (int index = 0; index < options.iterations; ++index) {
    const Evaluation batch = scorer.score(1);
    options.on_batch(index, batch.outputs);
    if (index == 0) mean = batch;
    include_batch(mean, batch, index + 1);
  }
  return mean;
}

}  // namespace anygpu::caffe
