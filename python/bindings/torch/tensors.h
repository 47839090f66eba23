// PyTorch's tensors on our device. Their addresses are made up, and name a Memory. Every call needs
// the GIL.
#pragma once

#include "../conversions.h"
#include "arrays/core/operation.h"
#include "dlpack.h"
#include "support/non_copyable.h"

namespace ag::python::torch {

// What the package tells us about PyTorch, since we link nothing of it.
struct Library {
  explicit Library(nb::handle module);

  const dlpack::ExchangeApi* exchange;
  nb::object tensor_type;
  nb::object get_default_dtype;
  nb::tuple option_types;  // whose hash tells their values apart, such as dtype and device
  nb::str is_conj{"is_conj"};
  nb::str is_neg{"is_neg"};
};

void set_library(nb::handle module);
const Library& library();

// _storage.Arrangement, parsed once.
struct Arrangement {
  explicit Arrangement(nb::handle its_tuple);

  nb::object tuple;
  Shape shape;
  Shape strides;
  std::string key;
};

// A storage's content.
class Memory : anygpu::NonCopyable {
 public:
  Memory(std::shared_ptr<const Arrangement> its_arrangement, std::optional<Array> its_array);
  ~Memory();

  // Each has a range of its own, because libraries compare addresses to find shared weights.
  uintptr_t address() const;

  // Null if no Memory has that address in its range.
  static Memory* at(uintptr_t address);

  // Notes that `stored` is lazy, unless it is being traced.
  void mark_written();

  // The count of those calls, and the arrays that are still alive. Taking them starts both anew.
  static int64_t count_of_writes();
  static Arrays take_written();

  std::shared_ptr<const Arrangement> arrangement;
  std::optional<Array> stored;  // with the axes in their order in memory; none until it is written
  uint64_t version = 0;         // counts the writes

 private:
  uint32_t serial_;
  bool is_marked_ = false;
};

// A tensor that covers a new Memory.
nb::object new_tensor(const std::shared_ptr<const Arrangement>& arrangement, const Array& stored);

bool is_tracing();

template <typename Item>
void append_bytes(std::string& key, const Item* items, size_t count = 1) {
  key.append(reinterpret_cast<const char*>(items), count * sizeof(Item));
}

}  // namespace ag::python::torch
