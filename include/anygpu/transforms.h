// Gradients, compiled functions and control flow.
#pragma once

#include <functional>
#include <utility>

#include "anygpu/array.h"

namespace ag {

using Function = std::function<Arrays(const Arrays&)>;
using ScalarFunction = std::function<Array(const Arrays&)>;

// The vector-Jacobian product. Returns the results, and a function that maps a cotangent for each
// result to a gradient for each argument.
std::pair<Arrays, Function> vjp(const Function& function, const Arrays& arguments);

// The Jacobian-vector product. Returns the results, and their derivatives in the direction of the
// tangents, of which each argument has one. A result that is no float gets zeros.
std::pair<Arrays, Arrays> jvp(const Function& function, const Arrays& arguments,
                              const Arrays& tangents);

// The gradients are those of the first result, which has one element.
std::pair<Arrays, Arrays> value_and_grad(const Function& function, const Arrays& arguments);

Function grad(ScalarFunction function);

Array stop_gradient(const Array& x);

// Gradient checkpointing: returns what `function` returns. A gradient computes the function's
// intermediate results again, so they take no memory in between.
Arrays checkpoint(const std::function<Arrays()>& function);

// Returns `results` with a custom VJP rule, which maps a gradient for each result to a gradient for
// each argument. It fails if a gradient would flow from the results past the arguments.
Arrays with_custom_gradient(const Arrays& results, const Arrays& arguments, Function rule);

// Returns the value of `x` as a new node, so that with_custom_gradient() can tell this use of `x`
// from others.
Array traced_alias(const Array& x);

// Traces `function` once for each set of types and shapes, and afterwards runs the compiled plan.
// It keeps the last 64 plans. A plan sees later assignments to the elements of an array that
// `function` captured, but not that a variable has been bound to another array. `precision` is
// fp32, tf32, fp16 or bf16, or empty for the default.
Function jit(Function function, std::string_view precision = {});

// Vectorizes `function`, which takes one slice along the first axis of each batch, and is traced
// once. Returns the results of all slices along a new first axis.
Arrays vmap(const Function& function, const Arrays& batches);

struct Scanned {
  Arrays carries;
  Arrays outputs;
};

// Runs `step` along the first axis of the sequences, and stacks its outputs. `step` is traced once.
Scanned scan(const std::function<Scanned(const Arrays& carries, const Arrays& slices)>& step,
             const Arrays& initial, const Arrays& sequences, std::optional<int64_t> length = {},
             bool reverse = false);

// Within jit, scan or vmap it has no gradient.
Arrays while_loop(const ScalarFunction& condition, const Function& step, Arrays carries);

Arrays cond(const Array& condition, const std::function<Arrays()>& if_true,
            const std::function<Arrays()>& if_false);

}  // namespace ag
