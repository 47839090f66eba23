#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <iosfwd>
#include <memory>
#include <span>
#include <variant>

#include "anygpu/device.h"
#include "anygpu/dtype.h"
#include "anygpu/error.h"

namespace ag {

using anygpu::DType;
using anygpu::Error;
using anygpu::LinAlgError;
using anygpu::Shape;
using anygpu::TooLarge;

// These become Python's exceptions of the same names.
// clang-format off
class IndexError : public Error { public: using Error::Error; };
class TypeError : public Error { public: using Error::Error; };
class OverflowError : public Error { public: using Error::Error; };
// clang-format on

template <typename T>
constexpr DType dtype_of() {
  using enum DType;
  constexpr bool kIsComplex =
      std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;
  static_assert(std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
                kIsComplex);
  if (kIsComplex) return sizeof(T) == 8 ? complex64 : complex128;
  if (std::same_as<T, bool>) return boolean;
  if (std::floating_point<T>) return sizeof(T) == 4 ? float32 : float64;
  if (std::signed_integral<T>)
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
}

// Python's start:stop:step.
struct Slice {
  std::optional<int64_t> start = {};
  std::optional<int64_t> stop = {};
  int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

struct Index;
using Indices = std::vector<Index>;

// A handle, like a NumPy array: an assignment through one copy or view is seen by all the others.
// Evaluation is lazy, so elements are computed only when they are needed.
class Array {
 public:
  // A plain number takes the type and the device of the array that it is combined with.
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Array(Number number) : Array(plain(number)) {}  // NOLINT(google-explicit-constructor)

  // NOLINTNEXTLINE(google-explicit-constructor)
  Array(const std::complex<double>& number) : Array(DType::complex128, &number) {}

  const Shape& shape() const;
  DType dtype() const;
  Device device() const;
  int ndim() const { return static_cast<int>(shape().size()); }
  int64_t size() const;

  // Integers and slices give a view. A single element, and elements that arrays pick, are copies.
  // An index that is out of range is an IndexError. If the device has computed that index, the
  // error comes when a result that depends on it is read.
  Array at(const Indices& indices) const;

  // Where an index repeats, assign() keeps the last value and add_at() adds them all.
  void assign(const Indices& indices, const Array& values) const;
  void add_at(const Indices& indices, const Array& values) const;

  // These wait for the device. The elements are in row-major order.
  void read(std::span<std::byte> bytes) const;

  template <typename Element>
  std::vector<Element> to_vector() const {
    std::vector<Element> elements(size());
    read_as(dtype_of<Element>(), std::as_writable_bytes(std::span(elements)));
    return elements;
  }

  template <typename Element>
  Element item() const {
    Element element{};
    read_as(dtype_of<Element>(), std::as_writable_bytes(std::span(&element, 1)));
    return element;
  }

 private:
  friend struct Internals;
  struct State;

  explicit Array(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  Array(DType dtype, const void* number);

  template <typename Number>
  static Array plain(Number number) {
    using Integer = std::conditional_t<std::signed_integral<Number>, int64_t, uint64_t>;
    using Wide = std::conditional_t<std::floating_point<Number>, double, Integer>;
    const std::conditional_t<std::same_as<Number, bool>, bool, Wide> wide = number;
    return {dtype_of<std::remove_const_t<decltype(wide)>>(), &wide};
  }

  void read_as(DType dtype, std::span<std::byte> bytes) const;

  std::shared_ptr<const State> state_;
};

using Arrays = std::vector<Array>;

struct Index {
  // NOLINTBEGIN(google-explicit-constructor)
  Index(std::integral auto index) : part(static_cast<int64_t>(index)) {}
  Index(Slice slice) : part(slice) {}
  Index(NewAxis axis) : part(axis) {}
  Index(Ellipsis rest) : part(rest) {}
  Index(Array indices_or_mask) : part(std::move(indices_or_mask)) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<int64_t, Slice, NewAxis, Ellipsis, Array> part;
};

// One axis, several, or by default all. Negative ones count from the end.
struct Axes {
  // NOLINTBEGIN(google-explicit-constructor)
  Axes() = default;
  Axes(int axis) : list(std::vector{axis}) {}
  Axes(std::initializer_list<int> axes) : list(axes) {}
  Axes(std::vector<int> axes) : list(std::move(axes)) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<std::vector<int>> list;
};

// Starts to compute the arrays, in one plan, and does not wait for them.
void eval(const Arrays& arrays);

Array copy(const Array& x);
Array astype(const Array& x, DType dtype);
Array to_device(const Array& x, const Device& device);

// These follow NumPy's rules of type promotion.
DType promote_types(DType first, DType second);
DType result_type(const Arrays& arrays);

// Prints the type, the shape, the device and the first elements.
std::ostream& operator<<(std::ostream& stream, const Array& x);

}  // namespace ag
