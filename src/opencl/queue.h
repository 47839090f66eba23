#pragma once

#include <cstddef>
#include <deque>
#include <span>

#include "opencl/discovery.h"

namespace anygpu::opencl {

// A device's context and its one in-order queue.
class Queue {
 public:
  explicit Queue(const FoundDevice& device);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  cl_device_id device() const { return device_; }
  cl_context context() const { return context_.get(); }
  cl_command_queue handle() const { return queue_.get(); }

  Handle<cl_mem> create_buffer(cl_mem_flags flags, size_t bytes, void* content = nullptr) const;

  // Waits only when the device is some hundred launches behind.
  void launch(cl_kernel kernel, size_t items, size_t group_size);

  void flush() const;
  void finish();

 private:
  cl_device_id device_;
  Handle<cl_context> context_;
  Handle<cl_command_queue> queue_;
  int launches_since_milestone_ = 0;
  std::deque<Handle<cl_event>> milestones_;
};

void wait_for(const Handle<cl_event>& event);

}  // namespace anygpu::opencl
