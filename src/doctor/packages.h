// Which package holds the OpenCL driver for a card.
#pragma once

#include "doctor/report.h"

namespace anygpu::doctor {

// The card is AMD's, Intel's or NVIDIA's.
Remedy how_to_install_driver(const os::GraphicsCard& card, const Distribution& distribution);

}  // namespace anygpu::doctor
