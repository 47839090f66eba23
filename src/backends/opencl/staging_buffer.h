#pragma once

#include "backends/opencl/queue.h"
#include "device/device.h"

namespace anygpu::opencl {

// `cargo` is a buffer of `bytes` for the shuttle alone. `side` serves the transfers.
std::unique_ptr<StagingBuffer> make_staging_buffer(std::shared_ptr<Queue> queue,
                                                   std::shared_ptr<Handle<cl_command_queue>> side,
                                                   std::shared_ptr<Buffer> cargo, int64_t bytes);

}  // namespace anygpu::opencl
