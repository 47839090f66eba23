#include "caffe/net/pass.h"

#include "caffe/net/feeder.h"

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
  return workspace.compile(work.assignments, reads, work.feeds);
}

}  // namespace

Pass::Pass(Net& net, const Workspace& workspace, const Work& work)
    : net_(net), graph_(compile(net, workspace, work)) {}

void Pass::run() {
  for (const auto& feeder : net_.feeders) feeder->stage_next(graph_, net_);
  if (net_.random_key) {
    graph_.set(net_.random_key->seed, net_.seed);
    graph_.set(net_.random_key->step, net_.passes + net_.shard.index);
  }
  net_.passes += net_.shard.count;
  graph_.run();
}

void Recorder::record(const Value& value) {
  if (!tensors_.contains(value)) tensors_[value] = arena_.allocate("recorded", value.type());
}

void Recorder::record(const std::vector<Blob>& blobs) {
  for (const Blob& blob : blobs) record(blob.value);
}

std::vector<Assignment> Recorder::assignments() const {
  std::vector<Assignment> result;
  for (const auto& [value, tensor] : tensors_) {
    const OriginScope origin(value.origin());
    result.push_back({tensor, keep_ == Keep::sum ? tensor.value() + value : value});
  }
  return result;
}

void Recorder::clear() const {
  for (const auto& [value, tensor] : tensors_) tensor.write(std::vector<float>(value.size()));
}

std::vector<float> Recorder::read(const Value& value, int count) const {
  std::vector<float> values = tensors_.at(value).read();
  for (float& element : values) element /= static_cast<float>(count);
  return values;
}

std::vector<Output> Recorder::read(const std::vector<Blob>& blobs, int count) const {
  std::vector<Output> outputs;
  outputs.reserve(blobs.size());
  for (const Blob& blob : blobs) {
    outputs.push_back({blob.name, read(blob.value, count), blob.loss_weight});
  }
  return outputs;
}

Recorder results_of(const Net& net, Arena& arena, Recorder::Keep keep) {
  Recorder results(arena, keep);
  results.record(net.outputs);
  if (net.loss) results.record(net.loss);
  return results;
}

}  // namespace anygpu::caffe
