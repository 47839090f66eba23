#include "arrays/functions/batching.h"

#include "arrays/core/operation.h"
#include "arrays/core/trace.h"
#include "graph/batching.h"
#include "graph/vmap.h"

namespace ag {

Vectorized vectorize(const Function& function, const Arrays& batches) {
  Operation operation(batches);
  const Device device = Internals::device(operation.runner());
  const auto on_values = [&](const Values& examples) {
    const Trace trace(Trace::Kind::loop);
    const Arrays rows = Operation({}, device).results(examples);
    const Arrays results = function(rows);
    return Operation(results, device).values(results);
  };
  const auto [results, is_batched] = anygpu::vmap(on_values, operation.values(batches));
  return {operation.finished(results), is_batched};
}

Arrays vmap(const Function& function, const Arrays& batches) {
  auto [results, is_batched] = vectorize(function, batches);
  for (size_t i = 0; i < results.size(); ++i) {
    if (is_batched[i]) continue;
    const int64_t count = batches[0].shape()[0];
    results[i] = apply({results[i]}, [&](const Values& x) { return repeated(x[0], count); });
  }
  return results;
}

Arrays for_each_row(const Function& function, const Arrays& batches) {
  Operation operation(batches);
  const Values sequences = operation.values(batches);
  std::optional<Values> at_once;
  const auto step = [&](const Values& /*carries*/, const Values& slices) {
    const Trace trace(Trace::Kind::loop);
    const Device device = Internals::device(operation.runner());
    const Arrays rows = Operation({}, device).results(slices);
    const Arrays arrays = function(rows);
    Operation inner(arrays, device);
    const Values results = inner.values(arrays);
    at_once = anygpu::batched(results, slices, sequences);
    return anygpu::Scanned{{}, results};
  };
  const Values in_turn = anygpu::scan(step, {}, sequences).outputs;
  return operation.finished(at_once.value_or(in_turn));
}

}  // namespace ag
