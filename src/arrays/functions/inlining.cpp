#include "arrays/functions/inlining.h"

#include <algorithm>

#include "support/vectors.h"

namespace ag {
namespace {

namespace op = anygpu::op;

thread_local int open_traces = 0;

struct OpenTrace : anygpu::NonCopyable {
  OpenTrace() { ++open_traces; }
  ~OpenTrace() { --open_traces; }
};

}  // namespace

InlinedFunction::InlinedFunction(const Function& function, const Arrays& examples)
    : device_(Internals::device(runner_of(examples))) {
  const LazyScope lazy;
  const OpenTrace trace;
  Values parameters = anygpu::map_to_vector(
      examples, [](const Array& x) { return anygpu::input("argument", Internals::of(x).type); });
  const Arrays tracers = Operation({}, device_).results(parameters);
  const Arrays results = function(tracers);

  Operation operation(results, device_);
  const Values values = operation.values(results);
  std::ranges::copy_if(topological_order(values), std::back_inserter(constants_),
                       content_of<Stored>);
  parameters.insert(parameters.end(), constants_.begin(), constants_.end());
  Values outputs;
  for (const Value& value : values) {
    const Value* source = &value;
    while (source->is<op::Reshape>()) source = &source->input(0);
    const size_t parameter = std::ranges::find(parameters, *source) - parameters.begin();
    const bool is_parameter = parameter < parameters.size();
    results_.push_back(
        {is_parameter, is_parameter ? parameter : anygpu::add_once(outputs, value), value.type()});
  }
  graph_ = std::make_shared<const anygpu::Subgraph>(std::move(parameters), std::move(outputs));
}

bool InlinedFunction::is_tracing() {
  return open_traces > 0;
}

Arrays InlinedFunction::operator()(const Arrays& arguments) const {
  const LazyScope lazy;
  Operation operation(arguments, device_);
  const Values inputs = anygpu::concatenated(operation.values(arguments), constants_);
  if (!std::ranges::equal(inputs, graph_->parameters, {}, &Value::type, &Value::type))
    fail("an inlined function was traced for arguments of other shapes or types");

  Values outputs;
  if (graph_->outputs.size() == 1) {
    outputs.emplace_back(op::Inlined{graph_}, inputs, graph_->outputs[0].type());
  } else {
    const Value call(op::Inlined{graph_}, inputs, {});
    for (const Value& output : graph_->outputs)
      outputs.emplace_back(op::InlinedResult{outputs.size()}, Values{call}, output.type());
  }
  return anygpu::map_to_vector(results_, [&](const Result& result) {
    return operation.result(result.is_parameter ? reshape(inputs[result.index], result.type.shape)
                                                : outputs[result.index]);
  });
}

}  // namespace ag
