#include "opencl/queue.h"

#include <array>

namespace anygpu::opencl {
namespace {

// An event costs about as much as a launch, so only a few launches get one.
constexpr int kLaunchesPerMilestone = 96;
constexpr size_t kMilestonesAhead = 3;

Handle<cl_context> create_context(const FoundDevice& device) {
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device.platform), 0};
  return Handle<cl_context>(
      api().clCreateContext(properties.data(), 1U, &device.handle, nullptr, nullptr));
}

}  // namespace

Queue::Queue(const FoundDevice& device)
    : device_(device.handle),
      context_(create_context(device)),
      queue_(api().clCreateCommandQueue(context(), device_, cl_command_queue_properties{0})) {}

Queue::~Queue() {
  api().clFinish.unchecked(handle());
}

Handle<cl_mem> Queue::create_buffer(cl_mem_flags flags, size_t bytes, void* content) const {
  return Handle<cl_mem>(api().clCreateBuffer(context(), flags, bytes, content));
}

void Queue::launch(cl_kernel kernel, size_t items, size_t group_size) {
  const bool is_milestone = ++launches_since_milestone_ >= kLaunchesPerMilestone;
  cl_event done = nullptr;
  api().clEnqueueNDRangeKernel(handle(), kernel, 1U, nullptr, &items, &group_size, 0U, nullptr,
                               is_milestone ? &done : nullptr);
  if (!is_milestone) return;
  launches_since_milestone_ = 0;
  milestones_.emplace_back(done);
  flush();
  if (milestones_.size() > kMilestonesAhead) {
    wait_for(milestones_.front());
    milestones_.pop_front();
  }
}

void Queue::flush() const {
  api().clFlush(handle());
}

void Queue::finish() {
  api().clFinish(handle());
  launches_since_milestone_ = 0;
  milestones_.clear();
}

void wait_for(const Handle<cl_event>& event) {
  cl_event handle = event.get();
  api().clWaitForEvents(1U, &handle);
}

}  // namespace anygpu::opencl
