// Gradients, compiled functions and control flow.
#pragma once

#include <functional>
#include <utility>

#include "anygpu/array.h"

namespace ag {

using Function = std::function<Arrays(const Arrays&)>;
using ScalarFunction = std::function<Array(const Arrays&)>;

// The results, and a function from a weight for each of them to a gradient for each argument.
std::pair<Arrays, Function> vjp(const Function& function, const Arrays& arguments);

// The gradients are those of the first result, which has one element.
std::pair<Arrays, Arrays> value_and_grad(const Function& function, const Arrays& arguments);

Function grad(ScalarFunction function);

Array stop_gradient(const Array& x);

// Has the value of `results`. `rule` takes a gradient for each of them, and gives one for each
// argument. It fails if a gradient would reach the results other than through the arguments.
Arrays with_custom_gradient(const Arrays& results, const Arrays& arguments, Function rule);

// The same value, which with_custom_gradient() can tell from other uses of `x`.
Array traced_alias(const Array& x);

// Calls `function` once for each set of types and shapes, and then replays its work. It sees what
// has been assigned since to the arrays that it found elsewhere than in its arguments, but not that
// a variable holds another array. Products multiply in `precision`: fp32, tf32, fp16 or bf16,
// or without one in the default. It keeps the plans of the last 64 sets of shapes.
Function jit(Function function, std::string_view precision = {});

struct Scanned {
  Arrays carries;
  Arrays outputs;
};

// Runs `step` along the first axis of the sequences, and stacks its outputs. It is called once.
Scanned scan(const std::function<Scanned(const Arrays& carries, const Arrays& slices)>& step,
             const Arrays& initial, const Arrays& sequences, std::optional<int64_t> length = {},
             bool reverse = false);

// Within jit or scan it has no gradient.
Arrays while_loop(const ScalarFunction& goes_on, const Function& step, Arrays carries);

Arrays cond(const Array& condition, const std::function<Arrays()>& if_true,
            const std::function<Arrays()>& if_false);

}  // namespace ag
