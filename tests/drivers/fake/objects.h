// The fake driver's handles. Each starts with our dispatch table, and most hold one of PoCL's.
#pragma once

#include <atomic>
#include <cstring>
#include <memory>
#include <string>

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_icd.h>

#include "settings.h"

namespace fake {

const cl_icd_dispatch* own_dispatch();

// PoCL is loaded by the first call, so that listing devices costs nothing.
const cl_icd_dispatch& pocl();
cl_device_id pocl_device();

// What the objects of one context share.
struct Card {
  explicit Card(const Settings& device) : is(device) {}

  const Settings& is;
  std::atomic<uint64_t> allocated_bytes = 0;
  uint64_t launches = 0;
  uint64_t awaited_launches = 0;
  uint64_t unflushed_groups = 0;
  uint64_t reads = 0;
  bool lost = false;
};

template <typename Handle>
struct Object {
  const cl_icd_dispatch* dispatch = own_dispatch();
  Handle real = nullptr;
  std::shared_ptr<Card> card;
};

template <>
struct Object<cl_device_id> {
  const cl_icd_dispatch* dispatch = own_dispatch();
  const Settings* is = nullptr;
};

struct Memory : Object<cl_mem> {
  size_t bytes = 0;
};

struct Program : Object<cl_program> {
  std::string source;
  std::string log;
  bool from_binary = false;
  bool stale = false;  // a binary of another version of the driver
};

struct Kernel : Object<cl_kernel> {
  std::string name;
  std::string source;
  bool stale = false;
};

struct Event : Object<cl_event> {
  uint64_t launches_before = 0;
};

template <typename Handle>
Object<Handle>& object(Handle handle) {
  return *reinterpret_cast<Object<Handle>*>(handle);
}

template <typename Kind, typename Handle>
Kind& as(Handle handle) {
  return static_cast<Kind&>(object(handle));
}

// The caller owns the result until it calls release().
template <typename Kind, typename Handle>
Handle wrap(Handle real, const std::shared_ptr<Card>& card, Kind fields = {}) {
  if (real == nullptr) return nullptr;
  fields.real = real;
  fields.card = card;
  return reinterpret_cast<Handle>(static_cast<Object<Handle>*>(new Kind(std::move(fields))));
}

template <typename Kind, typename Handle>
cl_int release(Handle handle, cl_int (*release_real)(Handle)) {
  const std::unique_ptr<Kind> owned(&as<Kind>(handle));
  return release_real(owned->real);
}

inline std::nullptr_t refuse(cl_int* status, cl_int code) {
  if (status != nullptr) *status = code;
  return nullptr;
}

// Where a clGet...Info call wants its answer. Like a real driver, it refuses too little room.
struct Reply {
  size_t room;
  void* out;
  size_t* size;

  cl_int bytes(const void* data, size_t count) const {
    if (out != nullptr && room < count) return CL_INVALID_VALUE;
    if (out != nullptr) std::memcpy(out, data, count);
    if (size != nullptr) *size = count;
    return CL_SUCCESS;
  }

  template <typename Value>
  cl_int value(Value answer) const {
    return bytes(&answer, sizeof(Value));  // NOLINT(bugprone-sizeof-expression): handles too
  }

  cl_int text(const std::string& answer) const { return bytes(answer.c_str(), answer.size() + 1); }
};

// The largest group that `kernel` may be launched with.
size_t group_limit_of(const Kernel& kernel);

// Whether the driver refuses a kernel with this source at `point`: build, kernel or launch.
bool is_refused(const Settings& device, const std::string& source, const std::string& point);

}  // namespace fake
