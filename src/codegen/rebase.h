#pragma once

#include <map>

#include "compiler/ir/kernel.h"

namespace anygpu::opencl {

// A kernel whose reads start near the beginning of its tensors. The steps of an unrolled loop,
// which differ only in the slices that they read, then have one text and are compiled once.
struct Rebased {
  Kernel kernel;
  std::map<int, int64_t> skipped_bytes;  // by slot; the caller moves the tensor's start by this
};

Rebased rebased(Kernel kernel);

}  // namespace anygpu::opencl
