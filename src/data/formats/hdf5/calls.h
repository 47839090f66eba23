// Calling the HDF5 library safely.
#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include <hdf5.h>

namespace anygpu::data::hdf5 {

// Most builds of the library are not thread-safe, so every call needs this lock. Taking it also
// stops the library from printing its errors.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_library();

// Fails with `context` followed by the library's own message.
[[noreturn]] void refuse(std::string_view context);

template <typename Result>
Result checked(Result result, std::string_view context) {
  if (result < 0) refuse(context);
  return result;
}

// Owns an identifier of any kind.
class Handle {
 public:
  Handle(hid_t id, std::string_view context) : id_(checked(id, context)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace anygpu::data::hdf5
