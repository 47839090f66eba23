// At the first use of a GPU whose tiles are guesses, measures which set of tiles suits it.
#pragma once

#include <chrono>

#include "codegen/gpu_backend.h"
#include "tuner/tuning_cache.h"

namespace anygpu::tuner {

// The name of the fastest of `sets` that gives right results. The first is the default, and the
// others are tried while `budget` lasts.
std::string fastest_tile_set(codegen::GpuDevice& device, const std::vector<TileSet>& sets,
                             std::chrono::seconds budget);

// The same for the device's own sets. It is what the driver task of this name must do.
std::string measure_tile_sets(const codegen::GpuBackend& backend, const DeviceInfo& device);
constexpr std::string_view kCalibrationTaskName = "calibrate";

// The tilings that have been measured on the device. Calibrates it first, if that is still to do.
// With ANYGPU_TUNING=off the result is empty, which stands for the shipped tilings.
codegen::GpuTarget::Override measured_tilings(const codegen::GpuBackend& backend,
                                              const DeviceInfo& device);

}  // namespace anygpu::tuner
