// Complex numbers are pairs of floats. The functions of primitives.h compute on the two parts, so
// gradients need no rules of their own, and no back end meets a complex type.
//
// The gradient of a real loss L with respect to x + iy is dL/dx + i dL/dy, as in PyTorch.
#pragma once

#include "graph/value.h"

namespace anygpu {

// The parts broadcast, and are both float32 or both float64.
Value make_complex(const Value& real, const Value& imaginary);

// These three also take real numbers.
Value real_part(const Value& z);
Value imaginary_part(const Value& z);
Value conjugate(const Value& z);

// Applies a linear function of real tensors to both parts.
template <typename Function>
Value by_parts(const Value& z, const Function& function) {
  const Value real = function(real_part(z));
  return make_complex(real, function(imaginary_part(z)));
}

// The parts along a new last axis, as they lie in memory. A real tensor stays as it is.
Value as_pairs(const Value& z);
Value from_pairs(const Value& pairs);

// Loops and branches carry complex numbers as pairs. These convert there, and back to the types of
// `originals`.
Values with_pairs(const Values& values);
Values without_pairs(Values values, const Values& originals);

// An element-wise operation, by operations on the parts. The arguments have one shape.
Value complex_map(ScalarOp op, const Values& arguments);

}  // namespace anygpu
