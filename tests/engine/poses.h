// One real device stands in for many, by posing with their limits. ANYGPU_TEST_POSE chooses:
//   native     what the driver says (the default)
//   gpu        a large discrete GPU
//   small_gpu  a tiny one, which even the smallest kernels fill, so that they use vectors
//   cpu        a CPU with wide vectors
//   serial     a CPU that allows one work-item per group
//   plain      a GPU without local memory, which gets the variants without barriers
//   plain_serial  the same, with one work-item per group
#pragma once

#include "opencl/opencl_device.h"

namespace anygpu::testing {

// False on the cpu device, where the tests of OpenCL's own parts skip.
bool tests_opencl();

DeviceInfo posed_info();

// Its new buffers are full of NaNs, so that reading what nothing wrote shows.
std::shared_ptr<Device> open_posed_device(opencl::Tuning::Override override = {});

// One such device, which the tests share.
std::shared_ptr<Device> posed_device();

}  // namespace anygpu::testing
