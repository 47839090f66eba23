// Conversions between Python's objects and the types of include/anygpu.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/complex.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "anygpu/shapes.h"

namespace ag::python {

namespace nb = nanobind;

// The bound classes. They wrap Array and Device, because those have type casters that also accept
// lists, numbers and names.
struct ArrayObject {
  Array array;
};
struct DeviceObject {
  Device device;
};

// A float parameter. It refuses an array that is being differentiated, whose gradient it would
// lose.
struct Real {
  double value;
  operator double() const { return value; }  // NOLINT(google-explicit-constructor)
};

template <typename T>
using WithReal = std::conditional_t<
    std::is_same_v<T, double>, Real,
    std::conditional_t<std::is_same_v<T, std::optional<double>>, std::optional<Real>, T>>;

// Wraps a function so that each double parameter is a Real.
template <typename Result, typename... Parameters>
auto taking_reals(Result (*function)(Parameters...)) {
  return [function](WithReal<Parameters>... arguments) { return function(arguments...); };
}

// Returns anygpu.MODULE.NAME.
nb::object package_item(const char* module, const char* name);

// Lists and NumPy's arrays go to the device of the `other` operand, or without one to the default.
Array to_array(nb::handle object, const Array* other);

// An argument that is converted together with the others of its operation.
struct Operand {
  nb::handle object;
};

// Lists take their device and precision from the other operands, as they do in an operator.
Arrays to_arrays(const std::vector<Operand>& operands);

// Wraps a function so that its first two arrays are converted together.
template <typename... Rest>
auto taking_operands(Array (*function)(const Array&, const Array&, Rest...)) {
  return [function](Operand a, Operand b, Rest... rest) {
    const Arrays x = to_arrays({a, b});
    return function(x[0], x[1], rest...);
  };
}

// A sequence of arguments that are converted together.
struct Operands {
  Arrays arrays;
};

template <typename T>
T from_python(nb::handle object);

nb::object to_python(const Array& x);
nb::object to_python(const std::optional<Array>& x);
nb::object to_python(const Arrays& arrays);
nb::object to_python(const Shape& shape);
nb::object to_python(const Device& device);
nb::object to_python(DType dtype);

// Accepts any object, and converts it just before the call. A failure can then throw a specific
// error in place of nanobind's "incompatible function arguments".
template <typename T>
struct LateCaster {
  using Value = T;
  template <typename>
  using Cast = T;
  template <typename>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(nb::handle object, uint32_t, nb::detail::cleanup_list*) noexcept {
    source = object;
    return true;
  }

  explicit operator T() const {
    if constexpr (requires(T value) { value.has_value(); }) {
      return source.is_none() ? T() : T(python::from_python<typename T::value_type>(source));
    } else {
      return python::from_python<T>(source);
    }
  }

  static nb::handle from_cpp(const T& value, nb::rv_policy, nb::detail::cleanup_list*) noexcept {
    try {
      return to_python(value).release();
    } catch (nb::python_error& error) {
      error.restore();
      return {};
    }
  }

  nb::handle source;
};

}  // namespace ag::python

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ANYGPU_CASTER(Type, taken, given)                                     \
  template <>                                                                 \
  Type ag::python::from_python<Type>(nanobind::handle object);                \
  template <>                                                                 \
  struct nanobind::detail::type_caster<Type> : ag::python::LateCaster<Type> { \
    static constexpr auto Name = io_name(taken, given);                       \
  }
// NOLINTEND(bugprone-macro-parentheses)

ANYGPU_CASTER(ag::Array, "anygpu.typing.ArrayLike", "anygpu._core.Array");
ANYGPU_CASTER(std::optional<ag::Array>, "anygpu.typing.ArrayLike | None",
              "anygpu._core.Array | None");
ANYGPU_CASTER(ag::Arrays, "collections.abc.Iterable[anygpu.typing.ArrayLike]",
              "tuple[anygpu._core.Array, ...]");
ANYGPU_CASTER(ag::python::Operand, "anygpu.typing.ArrayLike", "");
ANYGPU_CASTER(ag::python::Operands, "collections.abc.Iterable[anygpu.typing.ArrayLike]", "");
ANYGPU_CASTER(ag::python::Real, "float", "");
ANYGPU_CASTER(std::optional<ag::python::Real>, "float | None", "");
ANYGPU_CASTER(ag::DType, "anygpu.typing.DTypeLike", "anygpu._dtypes.DType");
ANYGPU_CASTER(std::optional<ag::DType>, "anygpu.typing.DTypeLike | None", "");
ANYGPU_CASTER(ag::Device, "anygpu.typing.DeviceLike", "anygpu._core.Device");
ANYGPU_CASTER(ag::Where, "anygpu.typing.DeviceLike | None", "");
ANYGPU_CASTER(ag::Shape, "anygpu.typing.Integers", "tuple[int, ...]");
ANYGPU_CASTER(ag::Axes, "anygpu.typing.Integers | None", "");
