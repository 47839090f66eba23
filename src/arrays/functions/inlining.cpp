#include "arrays/functions/inlining.h"

#include <algorithm>

#include "support/vectors.h"

namespace ag {

InlinedFunction::InlinedFunction(const Function& function, const Arrays& examples)
    : device_(Internals::device(runner_of(examples))) {
  const LazyScope lazy;
  std::map<Value, size_t> places;
  Arrays tracers;
  for (const Array& example : examples) {
    argument_types_.push_back(Internals::of(example).type);
    const Value tracer = anygpu::input("argument", argument_types_.back());
    places.emplace(tracer, places.size());
    tracers.push_back(Operation({}, device_).result(tracer));
  }
  const Arrays results = function(tracers);

  Operation operation(results, device_);
  const Values outputs = operation.values(results);
  const auto place_of = [&](const Value& node) { return places.at(node); };
  for (const Value& node : topological_order(outputs)) {
    if (!places.emplace(node, places.size()).second) continue;
    steps_.push_back({node, anygpu::map_to_vector(node.inputs(), place_of),
                      content_of<Stored>(node) != nullptr});
  }
  results_ = anygpu::map_to_vector(outputs, place_of);
}

Arrays InlinedFunction::operator()(const Arrays& arguments) const {
  const auto type_of = [](const Array& x) -> const auto& { return Internals::of(x).type; };
  if (!std::ranges::equal(arguments, argument_types_, {}, type_of))
    fail("an inlined function was traced for arguments of other shapes or types");
  const LazyScope lazy;
  Operation operation(arguments, device_);
  Values values = operation.values(arguments);
  values.reserve(values.size() + steps_.size());
  const auto value_at = [&](size_t place) { return values[place]; };
  // Numbers are copied too. If calls shared them, equal numbers would change the graph's structure.
  for (const auto& [node, inputs, is_shared] : steps_)
    values.push_back(is_shared ? node : node.with_inputs(anygpu::map_to_vector(inputs, value_at)));
  return operation.results(anygpu::map_to_vector(results_, value_at));
}

}  // namespace ag
