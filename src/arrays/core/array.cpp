#include "anygpu/array.h"

#include <algorithm>
#include <ostream>

#include "anygpu/creation.h"
#include "anygpu/shapes.h"
#include "arrays/core/captures.h"
#include "arrays/core/operation.h"

namespace ag {
namespace {

// Bools, integers, floats, complex numbers.
int kind_of(DType dtype) {
  return is_complex(dtype) ? 3 : is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0;
}

DType smallest_of(std::initializer_list<DType> candidates, int64_t bytes) {
  for (const DType dtype : candidates) {
    if (size_of(dtype) >= bytes) return dtype;
  }
  return DType::float64;
}

}  // namespace

Array::Array(DType dtype, const void* number) {
  auto content = std::make_shared<const HostScalar>(
      std::span(static_cast<const std::byte*>(number), size_of(dtype)));
  if (dtype == DType::uint64 && content->as<uint64_t>() <= INT64_MAX) dtype = DType::int64;
  const DType narrow = is_complex(dtype) ? DType::complex64 : DType::float32;
  const anygpu::TensorType type{{}, is_inexact(dtype) ? narrow : dtype};
  state_ = std::make_shared<const State>(
      State{std::make_shared<Cell>(nullptr, leaf(std::move(content), {{}, dtype}), 0), std::nullopt,
            type, true});
}

const Shape& Array::shape() const {
  return state_->type.shape;
}

DType Array::dtype() const {
  return state_->type.dtype;
}

Device Array::device() const {
  Runner* const runner = state_->cell->runner();
  return runner != nullptr ? Internals::device(*runner) : default_device();
}

int64_t Array::size() const {
  return anygpu::element_count(shape());
}

void Array::read(std::span<std::byte> bytes) const {
  if (std::ssize(bytes) != state_->type.bytes()) {
    fail("a {} array has {} bytes, not {}", to_string(state_->type), state_->type.bytes(),
         bytes.size());
  }
  Operation operation({*this});
  // Compute the whole base once. Otherwise reading it piece by piece would repeat that.
  if (!state_->view || !state_->cell->value().is<anygpu::op::Fill, anygpu::op::Broadcast>()) {
    if (content_of<HostScalar>(state_->cell->value()) == nullptr && !state_->cell->is_traced())
      eval({*this});
  }
  const Value value = operation.value(*this);
  Captures::note_read(value);
  if (const auto* known = content_of<HostScalar>(value)) {
    std::copy_n(known->bytes.begin(), bytes.size(), bytes.begin());
  } else if (!bytes.empty()) {
    operation.runner().download(operation.runner().evaluate({value})[0], bytes);
  }
}

void Array::read_as(DType dtype, std::span<std::byte> bytes) const {
  if (std::ssize(bytes) != size() * size_of(dtype)) {
    fail<TypeError>("only an array of one element is a number, and this one has shape {}",
                    anygpu::to_string(shape()));
  }
  if (real_type(dtype) == DType::float64 && !device().has_float64()) {
    return to_device(*this, Device("cpu")).read_as(dtype, bytes);
  }
  (dtype == this->dtype() ? *this : astype(*this, dtype)).read(bytes);
}

void eval(const Arrays& arrays) {
  std::map<Runner*, std::vector<Cell*>> by_device;
  for (const Array& x : arrays) {
    Cell& cell = *Internals::of(x).cell;
    if (cell.runner() != nullptr) by_device[cell.runner()].push_back(&cell);
  }
  for (const auto& [runner, cells] : by_device) {
    const Lock lock(runner->mutex());
    Cell::materialize(cells);
  }
}

Array copy(const Array& x) {
  return astype(x, x.dtype());
}

Array astype(const Array& x, DType dtype) {
  return apply(
      {x}, [](const Values& v) { return v[0]; }, dtype);
}

Array to_device(const Array& x, const Device& device) {
  if (number_of(x)) return full({}, x, {}, device);
  if (x.device() == device) return x;
  const Lock lock(Internals::of(x).cell->mutex());
  if (Internals::of(x).cell->is_traced())
    fail<TypeError>("an array cannot change its device within grad or jit");
  std::vector<std::byte> bytes(Internals::of(x).type.bytes());
  x.read(bytes);
  return from_bytes(bytes, x.shape(), x.dtype(), device);
}

DType promote_types(DType first, DType second) {
  using enum DType;
  if (kind_of(first) < kind_of(second) ||
      (kind_of(first) == kind_of(second) && size_of(first) < size_of(second))) {
    std::swap(first, second);
  }
  if (first == second || second == boolean) return first;
  if (is_complex(first)) return complex_type(promote_types(real_type(first), real_type(second)));
  if (is_float(first)) {
    const int64_t needed = is_float(second) ? 4 : 2 * size_of(second);
    return smallest_of({first, float32}, needed);
  }
  if (is_signed(first) == is_signed(second)) return first;
  const auto needed = [](DType dtype) { return size_of(dtype) * (is_signed(dtype) ? 1 : 2); };
  return smallest_of({int16, int32, int64}, std::max(needed(first), needed(second)));
}

DType result_type(const Arrays& arrays) {
  DType strong = DType::boolean;
  DType weak = DType::boolean;
  for (const Array& x : arrays) {
    if (!Internals::of(x).is_weak) {
      strong = promote_types(strong, x.dtype());
    } else if (kind_of(x.dtype()) > kind_of(weak) ||
               (x.dtype() == DType::uint64 && !is_inexact(weak))) {
      weak = x.dtype();
    }
  }
  if (is_complex(weak)) return complex_type(strong);
  return kind_of(weak) > kind_of(strong) ? weak : strong;
}

std::ostream& operator<<(std::ostream& stream, const Array& x) {
  constexpr int64_t kShown = 12;
  stream << to_string(Internals::of(x).type) << " on " << x.device().id() << ":";
  const Array first = reshape(x, {-1}).at({Slice{0, kShown}});
  const auto show = [&](const auto& elements) {
    for (const auto element : elements) stream << ' ' << element;
  };
  if (is_complex(x.dtype())) {
    show(first.to_vector<std::complex<double>>());
  } else if (is_float(x.dtype())) {
    show(first.to_vector<double>());
  } else if (is_signed(x.dtype())) {
    show(first.to_vector<int64_t>());
  } else {
    show(first.to_vector<uint64_t>());
  }
  return stream << (x.size() > kShown ? " ..." : "");
}

}  // namespace ag
