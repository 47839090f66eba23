#include "data/formats/hdf5/calls.h"

#include "data/formats/hdf5.h"
#include "support/error.h"

namespace anygpu::data {

bool has_hdf5() {
  return true;
}

namespace hdf5 {

std::unique_lock<std::recursive_mutex> lock_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

void refuse(std::string_view context) {
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  std::string reason = "it is damaged";
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &reason);
  fail("{}: {}", context, reason);
}

Handle::~Handle() {
  const auto lock = lock_library();
  H5Idec_ref(id_);
}

}  // namespace hdf5
}  // namespace anygpu::data
