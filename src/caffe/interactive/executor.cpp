#include "caffe/interactive/executor.h"

#include <algorithm>

namespace anygpu::caffe::interactive {
namespace {

constexpr size_t kTracesPerTask = 64;

// Such a value needs neither memory nor a kernel.
std::optional<float> uniform_value(const Value& value) {
  if (const auto* fill = value.as<op::Fill>()) return static_cast<float>(fill->value);
  return value.size() == 0 ? std::optional(0.F) : std::nullopt;
}

void publish_results(const std::shared_ptr<CompiledTrace>& compiled) {
  const auto run = std::make_shared<DeferredRun>(compiled);
  const std::vector<Trace::Output>& outputs = compiled->trace->outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Array array = outputs[i].array.lock();
    const Value& value = outputs[i].value;
    if (compiled->targets[i].device()) {
      array->set_stored(compiled->targets[i]);
    } else if (const std::optional<float> uniform = uniform_value(value)) {
      array->fill(value.shape(), *uniform);
    } else {
      array->set_deferred(value.shape(), run);
    }
  }
  for (const auto& [array, tensor] : compiled->deferred_inputs) {
    if (!compiled->saved.contains(tensor.value())) array.lock()->add_reader(run);
  }
}

}  // namespace

Executor::Executor(Workspace& workspace)
    : workspace_(workspace),
      factory_(
          std::make_shared<GraphFactory>(GraphFactory{workspace.device, workspace.precision})) {}

void Executor::run(const Actions& actions, const std::function<void(Tracer&)>& trace) {
  Task& task = tasks_.at(actions);
  CachedTrace& cached = valid_trace(task, trace);
  const std::shared_ptr<CompiledTrace> compiled = compiled_trace(task, cached);
  for (const auto& stage : cached.guarded.stagers) stage(*compiled->graph);

  // This order spares the copies that only the previous run's deferred arrays would need.
  const std::vector<Trace::Output>& outputs = compiled->trace->outputs;
  for (const Trace::Output& output : outputs) output.array.lock()->discard();
  for (const Trace::Input& input : compiled->trace->inputs) input.array.lock()->upload();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (compiled->targets[i].device()) outputs[i].array.lock()->preserve_for_readers();
  }
  compiled->graph->run();
  publish_results(compiled);
}

Executor::CachedTrace& Executor::valid_trace(Task& task,
                                             const std::function<void(Tracer&)>& trace) {
  std::list<CachedTrace>& traces = task.traces;
  const auto found = std::ranges::find_if(traces, &GuardedTrace::is_valid, &CachedTrace::guarded);
  if (found != traces.end()) {
    traces.splice(traces.begin(), traces, found);
  } else {
    Tracer tracer(workspace_);
    trace(tracer);
    traces.push_front({std::move(tracer).finish()});
    if (traces.size() > kTracesPerTask) traces.pop_back();
  }
  return traces.front();
}

std::shared_ptr<CompiledTrace> Executor::compiled_trace(Task& task, CachedTrace& cached) {
  std::vector<Tensor> targets;
  BindingKey key;
  for (const auto& [weak, value, is_required] : cached.guarded.trace->outputs) {
    const Array array = weak.lock();
    const bool is_stored = (is_required || array->is_watched()) && !uniform_value(value);
    targets.push_back(is_stored ? array->target(workspace_.device, value.shape(), &workspace_.arena)
                                : Tensor());
    key.add(targets.back().address());
  }
  std::shared_ptr<CompiledTrace>& compiled = cached.compiled.at(key);
  if (!compiled) compiled = compile(task, cached.guarded.trace, std::move(targets));
  return compiled;
}

std::shared_ptr<CompiledTrace> Executor::compile(Task& task, const std::shared_ptr<Trace>& trace,
                                                 std::vector<Tensor> targets) {
  Work work = trace->work;
  std::map<Array, Tensor> inputs;
  for (const auto& [array, tensor] : trace->inputs) {
    inputs[array.lock()] = work.reads.emplace_back(tensor);
  }
  std::set<Value> overwritten;
  Values deferred;
  for (size_t i = 0; i < targets.size(); ++i) {
    const Trace::Output& output = trace->outputs[i];
    if (!targets[i].device()) {
      deferred.push_back(output.value);
      continue;
    }
    // The compiler must know that the two are one tensor.
    const auto input = inputs.find(output.array.lock());
    if (input != inputs.end() && input->second.address() == targets[i].address()) {
      targets[i] = input->second;
      overwritten.insert(targets[i].value());
    }
    work.assignments.push_back({targets[i], output.value});
  }

  auto compiled = std::make_shared<CompiledTrace>(
      CompiledTrace{trace, factory_, task.backups, std::move(targets), trace->inputs_of(deferred)});
  const auto& device = workspace_.device;
  if (!task.arena) task.arena.emplace(device);
  for (const auto& [weak, tensor] : compiled->deferred_inputs) {
    if (!overwritten.contains(tensor.value())) continue;
    const Array array = weak.lock();
    Arena* arena = array->role() == SyncedArray::Role::parameter ? &*task.arena : nullptr;
    const Tensor& backup = (*task.backups)[array.get()].fit(device, tensor.type().shape, arena);
    work.assignments.push_back({backup, tensor.value()});
    compiled->saved[tensor.value()] = tensor.relocated(device, backup.address());
  }
  compiled->graph = factory_->compile(work);
  return compiled;
}

}  // namespace anygpu::caffe::interactive
