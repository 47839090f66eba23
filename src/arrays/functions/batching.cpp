#include "arrays/functions/batching.h"

#include "arrays/core/operation.h"
#include "arrays/core/trace.h"
#include "graph/batching.h"

namespace ag {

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
