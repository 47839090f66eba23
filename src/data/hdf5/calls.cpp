#include "data/hdf5/calls.h"

#include "data/hdf5.h"
#include "support/error.h"

namespace anygpu::data {

bool has_hdf5() {
  return true;
}

namespace hdf5 {

std::unique_lock<std::recursive_mutex> take_turn() {
  static std::recursive_mutex mutex;
  std::unique_lock turn(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return turn;
}

void refuse(std::string_view task) {
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  std::string reason = "it is damaged";
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &reason);
  fail("{}: {}", task, reason);
}

Handle::~Handle() {
  const auto turn = take_turn();
  H5Idec_ref(id_);
}

}  // namespace hdf5
}  // namespace anygpu::data
