#pragma once

#include <map>

#include "compiler/ir/kernel.h"

namespace anygpu::codegen {

// A kernel whose constant offsets have moved from its loads into its arguments. The steps of an
// unrolled loop differ only in the slices that they read, so they then share one source.
struct HoistedKernel {
  Kernel kernel;
  std::map<int, int64_t> skipped_bytes;  // by slot; the caller moves the tensor's start by this
};

HoistedKernel hoist_offsets(Kernel kernel);

}  // namespace anygpu::codegen
