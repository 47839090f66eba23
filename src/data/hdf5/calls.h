// Calling the HDF5 library safely.
#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include <hdf5.h>

namespace anygpu::data::hdf5 {

// Most builds of the library serve one thread at a time, so every call needs this. It also keeps
// the library from printing its errors.
[[nodiscard]] std::unique_lock<std::recursive_mutex> take_turn();

// Fails with `task` and the library's own reason.
[[noreturn]] void refuse(std::string_view task);

template <typename Result>
Result checked(Result result, std::string_view task) {
  if (result < 0) refuse(task);
  return result;
}

// Owns an identifier of any kind.
class Handle {
 public:
  Handle(hid_t id, std::string_view task) : id_(checked(id, task)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

}  // namespace anygpu::data::hdf5
