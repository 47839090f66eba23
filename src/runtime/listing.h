#pragma once

#include <string>

#include "compiler/ir/plan.h"

namespace anygpu {

// The instructions of each kernel, as a device that compiles nothing runs them.
std::string list_kernels(const Plan& plan);

}  // namespace anygpu
