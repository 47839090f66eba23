// Two queues must not work on one buffer at the same time. So the main queue copies the tensors
// into a separate buffer, and a second queue moves that to pinned memory and back.
#include "backends/opencl/staging_buffer.h"

#include "backends/opencl/buffer.h"
#include "device/staging_buffer.h"
#include "support/spin_wait.h"

namespace anygpu::opencl {
namespace {

class PinnedStagingBuffer final : public StagingBuffer {
 public:
  PinnedStagingBuffer(std::shared_ptr<Queue> queue, std::shared_ptr<Handle<cl_command_queue>> side,
                      std::shared_ptr<Buffer> packed, int64_t bytes)
      : queue_(std::move(queue)),
        side_(std::move(side)),
        packed_(std::move(packed)),
        host_(*queue_, CL_MEM_READ_WRITE, bytes) {}

  void load(std::span<const Region> tensors) override {
    loaded_bytes_ = 0;
    for (const auto& [memory, offset, bytes] : tensors) {
      queue_->copy(static_cast<cl_mem>(memory), offset, memory_of(*packed_), loaded_bytes_, bytes);
      loaded_bytes_ += bytes;
    }
    cl_event marker = nullptr;
    queue_->call(api().clEnqueueMarker, queue_->handle(), &marker);
    loading_.reset(marker);
    queue_->flush();
  }

  void unload(std::span<const Region> tensors) override {
    size_t done = 0;
    for (const auto& [memory, offset, bytes] : tensors) {
      queue_->copy(memory_of(*packed_), done, static_cast<cl_mem>(memory), offset, bytes);
      done += bytes;
    }
  }

  void await_loading() const override { await(loading_.get()); }

  std::span<std::byte> to_host() override {
    await_loading();
    transfer(api().clEnqueueReadBuffer);
    return {host_.data(), loaded_bytes_};
  }

  void to_device() override { transfer(api().clEnqueueWriteBuffer); }

 private:
  template <typename Enqueue>
  void transfer(const Enqueue& enqueue) const {
    cl_event arrival = nullptr;
    queue_->call(enqueue, side_->get(), memory_of(*packed_), CL_FALSE, 0, loaded_bytes_,
                 host_.data(), 0, nullptr, &arrival);
    const Handle<cl_event> owner(arrival);
    queue_->call(api().clFlush, side_->get());
    await(arrival);
  }

  // A driver's own waiting may spin, on a core that the device's thread needs.
  void await(cl_event event) const {
    spin_wait([&] { return has_ended(event); });
    queue_->call(api().clWaitForEvents, 1, &event);
  }

  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Handle<cl_command_queue>> side_;
  std::shared_ptr<Buffer> packed_;
  PinnedMemory host_;
  size_t loaded_bytes_ = 0;
  Handle<cl_event> loading_;
};

}  // namespace

std::unique_ptr<StagingBuffer> make_staging_buffer(std::shared_ptr<Queue> queue,
                                                   std::shared_ptr<Handle<cl_command_queue>> side,
                                                   std::shared_ptr<Buffer> packed, int64_t bytes) {
  return std::make_unique<PinnedStagingBuffer>(std::move(queue), std::move(side), std::move(packed),
                                               bytes);
}

}  // namespace anygpu::opencl
