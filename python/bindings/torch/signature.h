#pragma once

#include "tensors.h"

namespace ag::python::torch {

// All about a call's arguments but the values of its tensors: sizes, strides, types, aliasing and
// options. _tracing.py lists the tensors and the Memories in the same order.
class Signature {
 public:
  explicit Signature(bool floats_are_data = false);

  // False for an argument that it cannot describe, such as a tensor on the CPU or a generator.
  bool add(nb::handle argument);

  // Those of the Memories that have one, and then the floats that are data.
  Arrays arrays() const;

  std::string key;
  std::vector<nb::handle> tensors;
  std::vector<Memory*> memories;

 private:
  bool add_tensor(nb::handle tensor);

  template <typename Item>
  bool append(char kind, const Item& item) {
    key += kind;
    append_bytes(key, &item);
    return true;
  }

  bool floats_are_data_;
  Arrays floats_;
};

}  // namespace ag::python::torch
