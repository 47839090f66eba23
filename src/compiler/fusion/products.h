// Implicit GEMM: lowers matmul and the three directions of convolution to batched matrix products.
#pragma once

#include "compiler/fusion/lowering.h"

namespace anygpu {

ProductShape product_shape(const Value& node);
ProductWork lower_product(const Value& node, const SlotMap& slots);

}  // namespace anygpu
