// Queues and their commands. Queues are in order, so lists of events to wait for are ignored.
#include <algorithm>
#include <chrono>
#include <thread>

#include "objects.h"

namespace fake {
namespace {

constexpr cl_ulong kEventClockError = 42;
constexpr std::chrono::milliseconds kSlowLaunch{700};

// Whether the kernel contains the text that the setting `key` has.
bool is_marked(const Kernel& kernel, const char* key) {
  const Settings& device = kernel.card->is;
  return device.has(key) && kernel.source.find(device.text(key)) != std::string::npos;
}

// Runs `enqueue` with PoCL's queue and a place for its event, unless the device is gone.
template <typename Enqueue>
cl_int submit(cl_command_queue handle, cl_event* event, const Enqueue& enqueue) {
  const auto& queue = object(handle);
  if (queue.card->lost) return CL_OUT_OF_RESOURCES;
  cl_event real = nullptr;
  const cl_int status = enqueue(queue.real, event != nullptr ? &real : nullptr);
  Event fields;
  fields.launches_before = queue.card->launches;
  if (event != nullptr) *event = wrap(real, queue.card, fields);
  return status;
}

cl_int launch_status(const Kernel& kernel, size_t group_size) {
  const Card& card = *kernel.card;
  cl_ulong local_bytes = 0;
  pocl().clGetKernelWorkGroupInfo(kernel.real, pocl_device(), CL_KERNEL_LOCAL_MEM_SIZE,
                                  sizeof local_bytes, &local_bytes, nullptr);
  if (card.is.exceeds("item_size", group_size)) return CL_INVALID_WORK_ITEM_SIZE;
  if (card.is.exceeds("group", group_size) || group_size > group_limit_of(kernel)) {
    return CL_INVALID_WORK_GROUP_SIZE;
  }
  if (card.is.exceeds("local_memory", local_bytes, 1024) ||
      is_refused(card.is, kernel.source, "launch")) {
    return CL_OUT_OF_RESOURCES;
  }
  if (card.is.exceeds("memory", card.allocated_bytes, kMebibyte) ||
      card.is.exceeds("free_memory", card.allocated_bytes, kMebibyte)) {
    return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  }
  return CL_SUCCESS;
}

// The launch itself succeeds. The next call finds the device gone.
void count_launch(Card& card, size_t groups) {
  ++card.launches;
  card.unflushed_groups += groups;
  card.lost = card.lost || card.is.exceeds("watchdog", groups) ||
              card.is.exceeds("flush_watchdog", card.unflushed_groups) ||
              card.is.exceeds("good_launches", card.launches) ||
              card.is.exceeds("queue_depth", card.launches - card.awaited_launches);
}

// Changes every seventh float by a quarter or more.
void falsify(void* data, size_t bytes) {
  for (size_t i = 2; i < bytes; i += 7 * sizeof(float)) static_cast<uint8_t*>(data)[i] ^= 0x40U;
}

}  // namespace
}  // namespace fake

using namespace fake;

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id /*device*/,
                                      cl_command_queue_properties properties, cl_int* status) {
  return wrap<Object<cl_command_queue>>(
      pocl().clCreateCommandQueue(object(context).real, pocl_device(), properties, status),
      object(context).card);
}

cl_int clReleaseCommandQueue(cl_command_queue queue) {
  return release<Object<cl_command_queue>>(queue, pocl().clReleaseCommandQueue);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel handle, cl_uint dimensions,
                              const size_t* offset, const size_t* items, const size_t* group_size,
                              cl_uint /*count*/, const cl_event* /*waits*/, cl_event* event) {
  const auto& kernel = as<Kernel>(handle);
  if (dimensions != 1 || group_size == nullptr) return CL_INVALID_WORK_DIMENSION;
  if (const cl_int status = launch_status(kernel, *group_size)) return status;
  const size_t groups = *items / *group_size;
  note("launch " + kernel.name + " " + std::to_string(groups) + " " + std::to_string(*group_size));
  return submit(queue, event, [&](cl_command_queue real, cl_event* done) {
    count_launch(*kernel.card, groups);
    if (is_marked(kernel, "slow")) std::this_thread::sleep_for(kSlowLaunch);
    if (kernel.stale || is_marked(kernel, "skip"))
      return pocl().clEnqueueMarkerWithWaitList(real, 0, nullptr, done);
    return pocl().clEnqueueNDRangeKernel(real, kernel.real, 1, offset, items, group_size, 0,
                                         nullptr, done);
  });
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem memory, cl_bool /*blocking*/,
                           size_t offset, size_t bytes, void* data, cl_uint /*count*/,
                           const cl_event* /*waits*/, cl_event* event) {
  Card& card = *object(queue).card;
  note("read " + std::to_string(bytes));
  if (card.is.exceeds("good_reads", ++card.reads)) return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  card.awaited_launches = card.launches;
  return submit(queue, event, [&](cl_command_queue real, cl_event* done) {
    const cl_int status = pocl().clEnqueueReadBuffer(real, object(memory).real, CL_TRUE, offset,
                                                     bytes, data, 0, nullptr, done);
    if (card.is.has("miscompute") && card.launches > 0) falsify(data, bytes);
    return status;
  });
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocking, size_t offset,
                            size_t bytes, const void* data, cl_uint /*count*/,
                            const cl_event* /*waits*/, cl_event* event) {
  return submit(queue, event, [&](cl_command_queue real, cl_event* done) {
    return pocl().clEnqueueWriteBuffer(real, object(memory).real, blocking, offset, bytes, data, 0,
                                       nullptr, done);
  });
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t bytes, cl_uint /*count*/,
                           const cl_event* /*waits*/, cl_event* event) {
  return submit(queue, event, [&](cl_command_queue real, cl_event* done) {
    return pocl().clEnqueueCopyBuffer(real, object(from).real, object(to).real, from_offset,
                                      to_offset, bytes, 0, nullptr, done);
  });
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem memory, const void* pattern,
                           size_t pattern_bytes, size_t offset, size_t bytes, cl_uint /*count*/,
                           const cl_event* /*waits*/, cl_event* event) {
  return submit(queue, event, [&](cl_command_queue real, cl_event* done) {
    if (settings().has("broken_fill")) {
      return pocl().clEnqueueMarkerWithWaitList(real, 0, nullptr, done);
    }
    return pocl().clEnqueueFillBuffer(real, object(memory).real, pattern, pattern_bytes, offset,
                                      bytes, 0, nullptr, done);
  });
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem memory, cl_bool blocking,
                         cl_map_flags flags, size_t offset, size_t bytes, cl_uint /*count*/,
                         const cl_event* /*waits*/, cl_event* event, cl_int* status) {
  void* mapped = nullptr;
  const cl_int result = submit(queue, event, [&](cl_command_queue real, cl_event* done) {
    cl_int inner = CL_SUCCESS;
    mapped = pocl().clEnqueueMapBuffer(real, object(memory).real, blocking, flags, offset, bytes, 0,
                                       nullptr, done, &inner);
    return inner;
  });
  if (status != nullptr) *status = result;
  return mapped;
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void* mapped,
                               cl_uint /*count*/, const cl_event* /*waits*/, cl_event* event) {
  return submit(queue, event, [&](cl_command_queue real, cl_event* done) {
    return pocl().clEnqueueUnmapMemObject(real, object(memory).real, mapped, 0, nullptr, done);
  });
}

cl_int clEnqueueMarker(cl_command_queue queue, cl_event* event) {
  return submit(queue, event, pocl().clEnqueueMarker);
}

cl_int clFlush(cl_command_queue queue) {
  object(queue).card->unflushed_groups = 0;
  return pocl().clFlush(object(queue).real);
}

cl_int clFinish(cl_command_queue queue) {
  Card& card = *object(queue).card;
  card.awaited_launches = card.launches;
  const cl_int status = pocl().clFinish(object(queue).real);
  return card.lost ? CL_INVALID_COMMAND_QUEUE : status;
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  for (cl_uint i = 0; i < count; ++i) {
    const auto& event = as<Event>(events[i]);
    event.card->awaited_launches = std::max(event.card->awaited_launches, event.launches_before);
    if (const cl_int status = pocl().clWaitForEvents(1, &event.real)) return status;
    if (event.card->lost) return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  }
  return CL_SUCCESS;
}

cl_int clGetEventInfo(cl_event event, cl_event_info name, size_t room, void* out, size_t* size) {
  return pocl().clGetEventInfo(object(event).real, name, room, out, size);
}

cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room, void* out,
                               size_t* size) {
  const cl_int status = pocl().clGetEventProfilingInfo(object(event).real, name, room, out, size);
  if (status == CL_SUCCESS && out != nullptr && settings().has("fast_events")) {
    *static_cast<cl_ulong*>(out) /= kEventClockError;
  }
  return status;
}

cl_int clReleaseEvent(cl_event event) {
  return release<Event>(event, pocl().clReleaseEvent);
}
