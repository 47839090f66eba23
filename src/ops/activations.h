#pragma once

#include "graph/value.h"

namespace anygpu {

// log(1 + exp(x)), without overflow.
Value softplus(const Value& x);

Value elu(const Value& x, double alpha);

}  // namespace anygpu
