#pragma once

#include <cstddef>
#include <vector>

#include "graph/types.h"

namespace anygpu::tuner {

// Random small whole numbers. Their products and sums are exact in every precision and in every
// order, so right variants of a product agree to the bit.
std::vector<std::byte> exact_operand(const TensorType& type, unsigned seed);

}  // namespace anygpu::tuner
