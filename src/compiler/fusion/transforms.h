#pragma once

#include "compiler/fusion/lowering.h"

namespace anygpu {

TransformWork lower_transform(const Value& node, const SlotMap& slots);

}  // namespace anygpu
