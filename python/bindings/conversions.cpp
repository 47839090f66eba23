#include "conversions.h"

#include "anygpu/creation.h"
#include "arrays/core/operation.h"

namespace ag::python {
namespace {

// anygpu's DType objects, in the order of the enum. They last as long as the process.
nb::tuple dtype_objects() {
  static PyObject* objects = nullptr;
  if (objects == nullptr) objects = package_item("_dtypes", "ALL").release().ptr();
  return nb::borrow<nb::tuple>(objects);
}

Array integer_number(nb::handle object) {
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow == 0) return number;
  const uint64_t large = PyLong_AsUnsignedLongLong(object.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  throw OverflowError("an integer does not fit into 64 bits; write it as a float");
}

int64_t to_integer(nb::handle object) {
  const int64_t number = PyNumber_AsSsize_t(object.ptr(), PyExc_OverflowError);
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return number;
}

bool is_list(nb::handle object) {
  return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr());
}

// Whether an operation on `x` and a float32 array has a float64 result.
bool promotes_to_float64(const Array& x) {
  return real_type(promote_types(x.dtype(), DType::float32)) == DType::float64;
}

template <typename Items>
nb::object to_tuple(const Items& items) {
  nb::list converted;
  for (const auto& item : items) converted.append(item);
  return nb::tuple(converted);
}

}  // namespace

nb::object package_item(const char* module, const char* name) {
  return nb::module_::import_((std::string("anygpu.") + module).c_str()).attr(name);
}

Array to_array(nb::handle object, const Array* other) {
  if (nb::isinstance<ArrayObject>(object)) return nb::inst_ptr<ArrayObject>(object)->array;
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (PyLong_Check(object.ptr())) return integer_number(object);
  if (PyComplex_CheckExact(object.ptr())) return nb::cast<std::complex<double>>(object);
  const nb::object device = other != nullptr ? to_python(other->device()) : nb::none();
  const bool widens = other != nullptr && promotes_to_float64(*other);
  return to_array(package_item("_creation", "as_operand")(object, device, widens), nullptr);
}

Arrays to_arrays(const std::vector<Operand>& operands) {
  Arrays arrays;
  std::optional<Array> widest;
  for (const auto& [object] : operands) {
    if (is_list(object)) continue;
    const Array& x = arrays.emplace_back(to_array(object, nullptr));
    if (!Internals::of(x).is_weak && (!widest || promotes_to_float64(x))) widest = x;
  }
  for (std::ptrdiff_t i = 0; const auto& [object] : operands) {
    if (is_list(object))
      arrays.insert(arrays.begin() + i, to_array(object, widest ? &*widest : nullptr));
    ++i;
  }
  return arrays;
}

template <>
Operand from_python<Operand>(nb::handle object) {
  return {object};
}

template <>
Operands from_python<Operands>(nb::handle object) {
  const nb::list items(object);  // keeps the items of a generator alive
  std::vector<Operand> operands;
  for (const nb::handle item : items) operands.push_back({item});
  return {to_arrays(operands)};
}

template <>
Array from_python<Array>(nb::handle object) {
  return to_array(object, nullptr);
}

template <>
Arrays from_python<Arrays>(nb::handle object) {
  Arrays arrays;
  for (const nb::handle item : object) arrays.push_back(to_array(item, nullptr));
  return arrays;
}

template <>
Real from_python<Real>(nb::handle object) {
  if (nb::isinstance<ArrayObject>(object)) {
    refuse_if_differentiated(to_array(object, nullptr), "a parameter that takes a plain float");
  }
  const double value = PyFloat_AsDouble(object.ptr());
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return {value};
}

template <>
DType from_python<DType>(nb::handle object) {
  uint8_t number = 0;
  for (const nb::handle known : dtype_objects()) {
    if (known.is(object)) return static_cast<DType>(number);
    ++number;
  }
  return from_python<DType>(package_item("_dtypes", "dtype")(object));
}

template <>
Device from_python<Device>(nb::handle object) {
  if (nb::isinstance<DeviceObject>(object)) return nb::inst_ptr<DeviceObject>(object)->device;
  if (!nb::isinstance<nb::str>(object))
    throw TypeError("a device is a Device, or a name such as \"gpu\" or \"cpu\"");
  return Device(nb::cast<std::string>(object));
}

template <>
Shape from_python<Shape>(nb::handle object) {
  const bool is_one = PyLong_Check(object.ptr()) || !PySequence_Check(object.ptr()) ||
                      nb::getattr(object, "ndim", nb::none()).equal(nb::int_(0));
  if (is_one) return {to_integer(object)};
  Shape shape;
  for (const nb::handle item : object) shape.push_back(to_integer(item));
  return shape;
}

template <>
Axes from_python<Axes>(nb::handle object) {
  if (object.is_none()) return {};
  std::vector<int> axes;
  for (const int64_t axis : from_python<Shape>(object)) {
    if (static_cast<int>(axis) != axis) throw IndexError("an axis is out of bounds");
    axes.push_back(static_cast<int>(axis));
  }
  return axes;
}

nb::object to_python(const Array& x) {
  return nb::cast(ArrayObject{x});
}

nb::object to_python(const std::optional<Array>& x) {
  return x ? to_python(*x) : nb::none();
}

nb::object to_python(const Arrays& arrays) {
  return to_tuple(arrays);
}

nb::object to_python(const Shape& shape) {
  return to_tuple(shape);
}

nb::object to_python(const Device& device) {
  return nb::cast(DeviceObject{device});
}

nb::object to_python(DType dtype) {
  return dtype_objects()[static_cast<size_t>(dtype)];
}

}  // namespace ag::python
