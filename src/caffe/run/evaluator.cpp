#include "caffe/run/evaluator.h"

namespace anygpu::caffe {
namespace {

Recorder sums_of(const Net& net, Arena& arena) {
  Recorder sums(arena, Recorder::Keep::sum);
  sums.record(net.outputs);
  if (net.loss) sums.record(net.loss);
  return sums;
}

}  // namespace

NetEvaluator::NetEvaluator(Net& net, Workspace& workspace)
    : net_(net),
      sums_(sums_of(net, workspace.arena)),
      pass_(net, workspace, {sums_.assignments()}) {}

Evaluation NetEvaluator::run(int batches, const std::function<void()>& after_batch) {
  sums_.clear();
  for (int batch = 0; batch < batches; ++batch) {
    pass_.run();
    if (after_batch) after_batch();
  }
  return {net_.loss ? sums_.read(net_.loss, batches)[0] : 0, sums_.read(net_.outputs, batches)};
}

}  // namespace anygpu::caffe
