// Decides which kernels use a device's MatrixUnit.
#pragma once

#include "codegen/gpu_backend.h"
#include "device/driver_task.h"

namespace anygpu {

// Products or attention in one type, with the unit and without it.
struct MatrixTrial {
  bool is_attention = false;
  DType dtype = DType::float16;
  std::string mismatch = {};  // empty if the unit's results are right
  double speed_up = 0;        // measured only if they are
};

MatrixTrial run_matrix_trial(const codegen::GpuBackend& backend, DeviceInfo device,
                             MatrixTrial trial);

// The device's unit, with the uses that gave right results and proved faster. They are tried once
// for each driver, in a child process, and a wrong result gets a warning.
MatrixUnit proven_matrix_unit(const codegen::GpuBackend& backend, const DeviceInfo& device);

extern const DriverTaskHandler kMatrixTrialTask;

}  // namespace anygpu
