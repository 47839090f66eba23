#include "backends/opencl/queue.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/error.h"
#include "support/interruption.h"
#include "support/spin_wait.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

// Fences bound how far the host runs ahead. Their events cost about as much as a launch, so only a
// few launches get one.
constexpr int kLaunchesPerFence = 96;
constexpr size_t kFencesAhead = 3;

// Drivers do not agree on how to say that a device was reset. The last is NVIDIA's own.
constexpr std::array<cl_int, 6> kDeviceLostStatuses = {CL_OUT_OF_RESOURCES,
                                                       CL_INVALID_COMMAND_QUEUE,
                                                       CL_INVALID_CONTEXT,
                                                       CL_DEVICE_NOT_AVAILABLE,
                                                       CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                                                       -9999};

Handle<cl_context> create_context(const FoundDevice& device) {
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(device.platform), 0};
  return Handle<cl_context>(
      api().clCreateContext(properties.data(), 1U, &device.handle, nullptr, nullptr));
}

// In Mesa 22.3's rusticl, clFinish waits only if something was enqueued since the last flush.
cl_int drain(cl_command_queue queue) {
  cl_event marker = nullptr;
  api().clEnqueueMarker.unchecked(queue, &marker);  // a real fault shows in clFinish too
  const Handle<cl_event> owner(marker);
  return api().clFinish.unchecked(queue);
}

}  // namespace

bool has_ended(cl_event event) {
  cl_int state = CL_COMPLETE;
  api().clGetEventInfo.unchecked(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state,
                                 nullptr);
  return state <= CL_COMPLETE;
}

Queue::Queue(const FoundDevice& device)
    : device_(device.handle),
      device_name_(device.info.name),
      links_at_first_launch_(contains_ignoring_case(device.info.platform, "portable computing")),
      has_xmx_(device.info.matrix_unit.kind == MatrixUnit::Kind::xmx),
      context_(create_context(device)),
      queue_(create_queue()) {}

Queue::~Queue() {
  drain(handle());
}

Handle<cl_command_queue> Queue::create_queue() const {
  return Handle<cl_command_queue>(
      api().clCreateCommandQueue(context(), device_, cl_command_queue_properties{0}));
}

Handle<cl_mem> Queue::create_buffer(cl_mem_flags flags, size_t bytes, void* content) const {
  return Handle<cl_mem>(api().clCreateBuffer(context(), flags, bytes, content));
}

void Queue::make_room_for(double load) {
  if (unflushed_load_ + load > 1) flush();
  unflushed_load_ = unflushed_load_ + load;
}

cl_int Queue::try_launch(cl_kernel kernel, size_t first_item, size_t items, size_t group_size) {
  return try_launch(kernel, {&items, 1}, {&group_size, 1}, first_item > 0 ? &first_item : nullptr);
}

cl_int Queue::try_launch(cl_kernel kernel, std::span<const size_t> items,
                         std::span<const size_t> group, const size_t* first_item) {
  const std::lock_guard lock(fences_mutex_);
  const bool is_fence = ++launches_since_fence_ >= kLaunchesPerFence;
  cl_event done = nullptr;
  const cl_int status = api().clEnqueueNDRangeKernel.unchecked(
      handle(), kernel, static_cast<cl_uint>(items.size()), first_item, items.data(),
      group.empty() ? nullptr : group.data(), 0, nullptr, is_fence ? &done : nullptr);
  if (status != CL_SUCCESS || !is_fence) return status;
  launches_since_fence_ = 0;
  fences_.emplace_back(done);
  flush();
  while (fences_.size() > kFencesAhead) {
    wait_for(fences_.front());
    fences_.pop_front();
  }
  return CL_SUCCESS;
}

void Queue::read(cl_mem buffer, size_t offset, std::span<std::byte> bytes) const {
  await_interruptibly();
  call(api().clEnqueueReadBuffer, handle(), buffer, CL_TRUE, offset, bytes.size(), bytes.data(), 0,
       nullptr, nullptr);
}

Handle<cl_event> Queue::write(cl_mem buffer, size_t offset,
                              std::span<const std::byte> bytes) const {
  cl_event arrival = nullptr;
  call(api().clEnqueueWriteBuffer, handle(), buffer, CL_FALSE, offset, bytes.size(), bytes.data(),
       0, nullptr, &arrival);
  return Handle<cl_event>(arrival);
}

void Queue::write_now(cl_mem buffer, size_t offset, std::span<const std::byte> bytes) const {
  const Handle<cl_event> arrival = write(buffer, offset, bytes);
  cl_event awaited = arrival.get();
  call(api().clWaitForEvents, 1, &awaited);
}

void Queue::copy(cl_mem from, size_t from_offset, cl_mem to, size_t to_offset, size_t bytes) const {
  call(api().clEnqueueCopyBuffer, handle(), from, to, from_offset, to_offset, bytes, 0, nullptr,
       nullptr);
}

void Queue::flush() const {
  unflushed_load_ = 0;
  call(api().clFlush, handle());
}

void Queue::finish() const {
  await_interruptibly();
  check_command(drain(handle()), "clFinish");
}

// A driver's own waiting cannot be interrupted. Errors are left for the call that follows.
void Queue::poll(cl_event event) const {
  if (!is_interruptible()) return;
  bool is_flushed = false;
  const auto is_over = [&] {
    allow_interruption();
    if (has_ended(event)) return true;
    if (!std::exchange(is_flushed, true)) flush();
    return false;
  };
  spin_wait(is_over, std::chrono::milliseconds(2));  // sleeping then adds at most a tenth
}

void Queue::await_interruptibly() const {
  cl_event marker = nullptr;
  if (!is_interruptible() || api().clEnqueueMarker.unchecked(handle(), &marker) != CL_SUCCESS)
    return;
  poll(Handle<cl_event>(marker).get());
}

void Queue::wait_for(const Handle<cl_event>& event) const {
  cl_event awaited = event.get();
  poll(awaited);
  call(api().clWaitForEvents, 1, &awaited);
}

void Queue::check_command(cl_int status, std::string_view call) const {
  try {
    check(status, call);
  } catch (const Error& error) {
    if (std::ranges::count(kDeviceLostStatuses, status) == 0) throw;
    throw Error(lost_device_message(device_name_, error.what()));
  }
}

}  // namespace anygpu::opencl
