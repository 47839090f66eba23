#pragma once

#include "device/device.h"
#include "opencl/queue.h"

namespace anygpu::opencl {

// `cargo` is a buffer of `bytes` for the shuttle alone. `side` serves the transfers.
std::unique_ptr<Shuttle> make_shuttle(std::shared_ptr<Queue> queue,
                                      std::shared_ptr<Handle<cl_command_queue>> side,
                                      std::shared_ptr<Buffer> cargo, int64_t bytes);

}  // namespace anygpu::opencl
