// One real device stands in for many, by posing with their limits. ANYGPU_TEST_POSE chooses:
//   native     what the driver says (the default)
//   gpu        a large discrete GPU
//   small_gpu  an old or integrated one
//   cpu        a CPU with wide vectors
//   serial     a CPU that allows one work-item per group
#pragma once

#include "opencl/opencl_device.h"

namespace anygpu::testing {

DeviceInfo posed_info();

// Its new buffers are full of NaNs, so that reading what nothing wrote shows.
std::shared_ptr<Device> open_posed_device(opencl::Tuning::Override override = {});

// One such device, which the tests share.
std::shared_ptr<Device> posed_device();

}  // namespace anygpu::testing
