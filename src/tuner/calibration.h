// The first use of a GPU whose tiles are guesses chooses between its family's sets of tiles.
#pragma once

#include <chrono>

#include "tuner/choices.h"

namespace anygpu::tuner {

// The name of the fastest of `sets` that computes rightly. The first is the default, and the others
// are tried while `budget` lasts.
std::string fastest_tile_set(const DeviceInfo& device, const std::vector<TileSet>& sets,
                             std::chrono::seconds budget);

// Does that, tells the user and keeps the answer, unless there is one or it could not be kept.
void calibrate_once(const DeviceInfo& device, Choices& choices);

// The tilings that have been measured on the device, after calibrate_once(). With
// ANYGPU_TUNING=off, the shipped ones.
opencl::GpuTarget::Override measured_tilings(const DeviceInfo& device);

}  // namespace anygpu::tuner
