#pragma once

#include "backends/opencl/queue.h"
#include "device/device.h"

namespace anygpu::opencl {

// `packed` is a device buffer of `bytes` that nothing else uses. The queue `side` does the
// transfers.
std::unique_ptr<StagingBuffer> make_staging_buffer(std::shared_ptr<Queue> queue,
                                                   std::shared_ptr<Handle<cl_command_queue>> side,
                                                   std::shared_ptr<Buffer> packed, int64_t bytes);

}  // namespace anygpu::opencl
