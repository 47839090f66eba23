#pragma once

#include "anygpu/transforms.h"
#include "arrays/core/captures.h"
#include "arrays/core/operation.h"

namespace ag {

// What jit() wraps. `results` is set as soon as the call has taken effect. A call that updates
// arrays in place may still be interrupted after that, while its work goes on.
using CompiledFunction = std::function<void(const Arrays&, std::optional<Arrays>& results)>;
CompiledFunction compile_function(Function function, std::string_view precision);

// The types in which arguments reach a compiled function.
std::vector<DType> argument_dtypes(const Arrays& arguments);

// What a function did when it was called on tracers: arrays that have a shape but no value.
struct TracedCall {
  TracedCall(const Function& function, const Arrays& arguments, Captures& captures);

  // Its inputs are the arguments and then `captured`. The outputs are the function's results, and
  // then the new values of the arguments in `assigned`, which may be written in place.
  ArrayGraph graph() const;

  Runner* runner = nullptr;
  Values inputs;
  Values outputs;
  Values captured;
  std::vector<size_t> assigned;

  // For each result, the argument that it is, if that was assigned to. It is not among the outputs.
  std::vector<std::optional<size_t>> returned;
};

}  // namespace ag
