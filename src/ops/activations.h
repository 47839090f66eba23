#pragma once

#include "graph/value.h"

namespace anygpu {

// log(1 + exp(x)), without overflow.
Value softplus(const Value& x);

// log(exp(a) + exp(b)), without overflow.
Value log_add_exp(const Value& a, const Value& b);

Value elu(const Value& x, double alpha);

}  // namespace anygpu
