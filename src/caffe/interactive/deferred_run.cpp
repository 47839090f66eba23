#include "caffe/interactive/deferred_run.h"

#include <algorithm>

namespace anygpu::caffe::interactive {

BoundGraph GraphFactory::compile(const Work& work) {
  return {device,    work.assignments, work.reads,   work.feeds,
          precision, nullptr,          Author::user, &slabs};
}

bool DeferredRun::has_unchanged_inputs() const {
  if (!preserved_.empty() || !compiled_->saved.empty()) return false;
  return std::ranges::all_of(compiled_->deferred_inputs, [](const Trace::Input& input) {
    const Array array = input.array.lock();
    return array && array->is_on_device();
  });
}

void DeferredRun::stage_feeds(BoundGraph& graph) const {
  graph.stage_like(*compiled_->graph, trace()->work.feeds);
}

void DeferredRun::preserve(const SyncedArray& input) {
  for (const auto& [array, tensor] : compiled_->deferred_inputs) {
    if (array.lock().get() != &input || preserved_.contains(tensor.value())) continue;
    const auto& device = tensor.device();
    const Address copy = (*compiled_->backups)[&input].fit(device, tensor.type().shape).address();
    device->copy(tensor.address(), copy, tensor.type().bytes());
    preserved_[tensor.value()] = tensor.relocated(device, copy);
  }
}

void DeferredRun::compute(SyncedArray::Role role) {
  const std::shared_ptr<Device>& device = compiled_->factory->device;
  std::vector<Array> arrays;
  Work work = {{}, trace()->work.feeds, trace()->work.reads};
  BindingKey key;
  for (const Trace::Output& output : trace()->outputs) {
    const Array array = output.array.lock();
    if (!array || array->deferred().get() != this || array->role() != role) {
      key.add({});
      continue;
    }
    // An array that is computed in place is one of this run's inputs too.
    array->preserve_for_readers();
    const Address address = array->target(device, output.value.shape()).address();
    work.assignments.push_back({{device, address, "blob", output.value.type()}, output.value});
    key.add(address);
    arrays.push_back(array);
  }
  for (const Trace::Input& input : compiled_->deferred_inputs) {
    key.add(work.reads.emplace_back(as_it_was(input)).address());
  }

  CompiledTrace::Replay& replay = compiled_->replays.at(key);
  if (!replay.graph) {
    replay.graph = compiled_->factory->compile(work);
    for (const Assignment& assignment : work.assignments) {
      replay.targets.push_back(assignment.tensor);
    }
  }
  stage_feeds(*replay.graph);
  replay.graph->run();
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i]->set_stored(replay.targets[i]);
}

Tensor DeferredRun::as_it_was(const Trace::Input& input) const {
  const Value& value = input.tensor.value();
  if (const auto copy = compiled_->saved.find(value); copy != compiled_->saved.end()) {
    return copy->second;
  }
  return preserved_.contains(value) ? preserved_.at(value) : input.tensor;
}

}  // namespace anygpu::caffe::interactive
