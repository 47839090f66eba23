#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <mutex>
#include <span>

#include "backends/opencl/driver/discovery.h"
#include "support/non_copyable.h"

namespace anygpu::opencl {

// Whether the command has completed or failed.
bool has_ended(cl_event event);

// A device's context, and the in-order queue for all its work. It is thread-safe.
class Queue : NonCopyable {
 public:
  explicit Queue(const FoundDevice& device);
  ~Queue();

  cl_device_id device() const { return device_; }
  cl_context context() const { return context_.get(); }
  cl_command_queue handle() const { return queue_.get(); }

  // PoCL compiles a kernel once more at its first launch, and starts a linker for that on a thread
  // of its own.
  bool links_at_first_launch() const { return links_at_first_launch_; }

  bool has_xmx() const { return has_xmx_; }

  Handle<cl_command_queue> create_queue() const;
  Handle<cl_mem> create_buffer(cl_mem_flags flags, size_t bytes, void* content = nullptr) const;

  // A watchdog times all that one flush submits. So this flushes first, if the launch to come would
  // bring that above what one enqueue may take. `load` is the launch's share of that.
  void make_room_for(double load);

  // Returns the driver's status. Waits only when the device is some hundred launches behind.
  [[nodiscard]] cl_int try_launch(cl_kernel kernel, size_t first_item, size_t items,
                                  size_t group_size);

  // In up to three dimensions. An empty `group` leaves its size to the driver.
  [[nodiscard]] cl_int try_launch(cl_kernel kernel, std::span<const size_t> items,
                                  std::span<const size_t> group,
                                  const size_t* first_item = nullptr);

  // Waits for all earlier work.
  void read(cl_mem buffer, size_t offset, std::span<std::byte> bytes) const;

  // `bytes` must stay as they are until the event.
  Handle<cl_event> write(cl_mem buffer, size_t offset, std::span<const std::byte> bytes) const;

  void write_now(cl_mem buffer, size_t offset, std::span<const std::byte> bytes) const;

  // Does not wait.
  void copy(cl_mem from, size_t from_offset, cl_mem to, size_t to_offset, size_t bytes) const;

  void flush() const;
  void finish() const;
  void wait_for(const Handle<cl_event>& event) const;

  // Fails unless `status` is CL_SUCCESS, and explains one that means that the device is lost.
  void check_command(cl_int status, std::string_view call) const;

  // Calls an OpenCL function, and gives its status to check_command().
  template <typename Result, typename... Parameters>
  void call(const Function<Result(Parameters...)>& function,
            std::type_identity_t<Parameters>... arguments) const {
    check_command(function.unchecked(arguments...), function.name());
  }

 private:
  void poll(cl_event event) const;
  void await_interruptibly() const;

  cl_device_id device_;
  std::string device_name_;
  bool links_at_first_launch_;
  bool has_xmx_;
  Handle<cl_context> context_;
  Handle<cl_command_queue> queue_;
  mutable std::atomic<double> unflushed_load_ = 0;
  std::mutex fences_mutex_;
  int launches_since_fence_ = 0;
  std::deque<Handle<cl_event>> fences_;
};

}  // namespace anygpu::opencl
