#include "caffe/net/pass.h"

namespace anygpu::caffe {
namespace {

BoundGraph compile(const Net& net, const Workspace& workspace, Work work) {
  std::map<Value, Assignment> statistics = net.statistics;
  for (const Assignment& assignment : work.assignments) statistics.erase(assignment.tensor.value());
  for (const auto& [before, update] : statistics) work.assignments.push_back(update);

  std::vector<Tensor>& reads = work.reads;
  reads.insert(reads.end(), net.constants.begin(), net.constants.end());
  reads.insert(reads.end(), net.states.begin(), net.states.end());
  for (const auto& parameter : net.parameters) reads.push_back(parameter->tensor);
  for (const auto& [name, tensor] : net.inputs) reads.push_back(tensor);

  for (const auto& feeder : net.feeders) {
    for (const Feed& feed : feeder->feeds()) work.feeds.push_back(feed);
  }
  if (net.random_key) {
    work.feeds.insert(work.feeds.end(), {net.random_key->seed, net.random_key->step});
  }
  return workspace.program(work.assignments, reads, work.feeds);
}

}  // namespace

Pass::Pass(Net& net, const Workspace& workspace, const Work& work)
    : net_(net), program_(compile(net, workspace, work)) {}

void Pass::run() {
  for (const auto& feeder : net_.feeders) feeder->stage_next(program_, net_);
  if (net_.random_key) {
    program_.set(net_.random_key->seed, net_.seed);
    program_.set(net_.random_key->step, net_.passes + net_.shard.index);
  }
  net_.passes += net_.shard.count;
  program_.run();
}

}  // namespace anygpu::caffe
