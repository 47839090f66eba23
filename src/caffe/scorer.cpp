#include "caffe/scorer.h"

namespace anygpu::caffe {
namespace {

Recorder sums_of(const Net& net, Arena& arena) {
  Recorder sums(arena, Recorder::Keep::sum);
  sums.record(net.outputs);
  if (net.loss) sums.record(net.loss);
  return sums;
}

}  // namespace

Scorer::Scorer(Net& net, Workspace& workspace)
    : net_(net),
      sums_(sums_of(net, workspace.arena)),
      pass_(net, workspace, {sums_.assignments()}) {}

Evaluation Scorer::score(int batches) {
  return score(batches, [] { return true; }).value_or(Evaluation());
}

std::optional<Evaluation> Scorer::score(int batches, const std::function<bool()>& goes_on) {
  sums_.clear();
  for (int batch = 0; batch < batches; ++batch) {
    pass_.run();
    if (!goes_on()) return std::nullopt;
  }
  return Evaluation{net_.loss ? sums_.read(net_.loss, batches)[0] : 0,
                    sums_.read(net_.outputs, batches)};
}

}  // namespace anygpu::caffe
