#include "caffe/interactive/tracer.h"

#include <algorithm>

#include "caffe/interactive/deferred_run.h"
#include "graph/primitives.h"
#include "support/vectors.h"

namespace anygpu::caffe::interactive {

std::vector<Trace::Input> Trace::inputs_of(const Values& values) const {
  const Values nodes = topological_order(values);
  std::set<Value> reached(nodes.begin(), nodes.end());
  std::vector<Input> found;
  for (const Input& input : inputs) {
    if (reached.erase(input.tensor.value()) > 0) found.push_back(input);
  }
  return found;
}

bool GuardedTrace::is_valid() const {
  return std::ranges::all_of(guards, [](const auto& holds) { return holds(); });
}

Tensor Tracer::tensor_of(const Array& array) {
  if (const auto known = tensors_.find(array.get()); known != tensors_.end()) return known->second;
  const Tensor tensor = tensors_[array.get()] = array->reserve(workspace_);
  result_.trace->inputs.push_back({array, tensor});
  result_.guards.emplace_back([array, shape = array->shape(), tensor, &workspace = workspace_] {
    return array->shape() == shape && array->reserve(workspace).address() == tensor.address();
  });
  return tensor;
}

Value Tracer::read(const Array& array) {
  if (const Trace::Output* output = output_of(array)) return output->value;
  if (element_count(array->shape()) > 0) return tensor_of(array).value();
  return full(ask([array] { return array->shape(); }), 0);
}

Value Tracer::read_unless_zero(const Array& array) {
  if (output_of(array) != nullptr) return read(array);
  const std::optional<float> uniform = ask([array] { return array->uniform(); });
  if (!uniform) return read(array);
  if (*uniform == 0) return {};
  return full(ask([array] { return array->stored_shape(); }), *uniform);
}

Value Tracer::read_or_recompute(const Array& array) {
  if (output_of(array) != nullptr) return read(array);
  const auto source = ask([array] {
    return array->deferred() ? array->deferred()->trace() : std::shared_ptr<const Trace>();
  });
  if (!source || !borrow_from(array)) return read(array);
  const auto is_it = [&](const Trace::Output& output) { return output.array.lock() == array; };
  return std::ranges::find_if(source->outputs, is_it)->value;
}

void Tracer::expect_shape(const Array& array, const Shape& shape, float value) {
  if (output_of(array) != nullptr) return;
  ask([array, shape, value] {
    if (array->shape() != shape) array->fill(shape, value);
    return true;
  });
}

void Tracer::write(const Array& array, const Value& value, bool is_required) {
  if (Trace::Output* output = output_of(array)) {
    *output = {array, value, is_required};
    return;
  }
  output_indices_[array.get()] = result_.trace->outputs.size();
  result_.trace->outputs.push_back({array, value, is_required});
}

void Tracer::release(const Array& array) {
  if (Trace::Output* output = output_of(array)) output->is_required = false;
}

void Tracer::add(const Work& work, std::function<void(BoundGraph&)> stage) {
  Work& all = result_.trace->work;
  all.assignments = concatenated(all.assignments, work.assignments);
  all.feeds = concatenated(all.feeds, work.feeds);
  all.reads = concatenated(all.reads, work.reads);
  if (stage) result_.stagers.push_back(std::move(stage));
}

GuardedTrace Tracer::finish() && {
  Trace& trace = *result_.trace;
  Values results;
  for (const Trace::Output& output : trace.outputs) results.push_back(output.value);
  for (const Assignment& assignment : trace.work.assignments) results.push_back(assignment.value);
  trace.inputs = trace.inputs_of(results);
  return std::move(result_);
}

Trace::Output* Tracer::output_of(const Array& array) {
  const auto found = output_indices_.find(array.get());
  return found == output_indices_.end() ? nullptr : &result_.trace->outputs[found->second];
}

// Takes over the inputs and feeds of the run that deferred the array, unless they have changed.
bool Tracer::borrow_from(const Array& deferred) {
  const auto [entry, is_new] = can_borrow_.try_emplace(deferred->deferred().get());
  if (!is_new) return entry->second;
  entry->second = ask([deferred] { return deferred->deferred()->has_unchanged_inputs(); });
  if (!entry->second) return false;
  const Trace& source = *deferred->deferred()->trace();
  result_.trace->inputs = concatenated(result_.trace->inputs, source.inputs);
  add({{}, source.work.feeds},
      [deferred](BoundGraph& graph) { deferred->deferred()->stage_feeds(graph); });
  return true;
}

}  // namespace anygpu::caffe::interactive
