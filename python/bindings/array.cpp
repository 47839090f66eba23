// The class Array: its properties, indexing and operators. _methods.py adds its other methods.
#include <functional>

#include "anygpu/creation.h"
#include "anygpu/linalg.h"
#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "arrays/core/operation.h"
#include "bindings.h"

namespace ag::python {
namespace {

using Class = nb::class_<ArrayObject>;
using Self = const ArrayObject&;
using Binary = Array (*)(const Array&, const Array&);

std::optional<int64_t> slice_bound(nb::handle bound) {
  if (bound.is_none()) return std::nullopt;
  const int64_t number = PyNumber_AsSsize_t(bound.ptr(), nullptr);
  if (number == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return number;
}

Index to_index(nb::handle key, const Array& x) {
  if (key.is_none()) return NewAxis{};
  if (key.is(Py_Ellipsis)) return Ellipsis{};
  if (PySlice_Check(key.ptr())) {
    return Slice{slice_bound(key.attr("start")), slice_bound(key.attr("stop")),
                 slice_bound(key.attr("step")).value_or(1)};
  }
  if (PyLong_CheckExact(key.ptr())) return *slice_bound(key);
  if (nb::isinstance<ArrayObject>(key)) return to_array(key, nullptr);
  return to_index(package_item("_creation", "as_index")(key, x.device()), x);
}

Indices to_indices(nb::handle key, const Array& x) {
  if (!PyTuple_Check(key.ptr())) return {to_index(key, x)};
  Indices indices;
  for (const nb::handle part : key) indices.push_back(to_index(part, x));
  return indices;
}

nb::object item(Self self) {
  const Array& x = self.array;
  if (x.dtype() == DType::boolean) return nb::cast(x.item<bool>());
  if (x.dtype() == DType::complex64) return nb::cast(x.item<std::complex<float>>());
  if (x.dtype() == DType::complex128) return nb::cast(x.item<std::complex<double>>());
  if (is_float(x.dtype()))
    return nb::cast(x.dtype() == DType::float64 ? x.item<double>() : x.item<float>());
  return x.dtype() == DType::uint64 ? nb::cast(x.item<uint64_t>()) : nb::cast(x.item<int64_t>());
}

bool is_operand(nb::handle other) {
  PyObject* const object = other.ptr();
  return nb::isinstance<ArrayObject>(other) || PyFloat_Check(object) || PyLong_Check(object) ||
         PyComplex_Check(object) || PyList_Check(object) || PyTuple_Check(object) ||
         nb::hasattr(other, "__array__");
}

// As with NumPy's same_kind casting, float64 may be stored in float32, but not in an integer.
void store_in_place(const Array& x, const Array& result) {
  const bool fits_kind =
      is_complex(x.dtype()) || (is_float(x.dtype()) && !is_complex(result.dtype())) ||
      result.dtype() == x.dtype() || (is_integer(x.dtype()) && is_integer(result.dtype()));
  if (!fits_kind)
    fail<TypeError>("cannot store a result of {} in an array of {}", name_of(result.dtype()),
                    name_of(x.dtype()));
  if (result.shape() != x.shape()) {
    fail("cannot store a result of shape {} in an array of shape {}",
         anygpu::to_string(result.shape()), anygpu::to_string(x.shape()));
  }
  x.assign({}, result);
}

enum class Form : uint8_t { plain, reflected, in_place };

void bind_operator(Class& type, const std::string& name, Binary function, Form form) {
  const std::string method = fmt::format("__{}{}__",
                                         form == Form::plain       ? ""
                                         : form == Form::reflected ? "r"
                                                                   : "i",
                                         name);
  const bool is_equality = name == "eq" || name == "ne";
  const std::string signature = fmt::format("def {}(self, other: {}, /) -> {}", method,
                                            is_equality ? "object" : "anygpu.typing.ArrayLike",
                                            is_equality ? "typing.Any" : "Array");
  const auto call = [function, form](nb::pointer_and_handle<ArrayObject> self,
                                     nb::handle other) -> nb::object {
    if (!is_operand(other)) return nb::not_implemented();
    const Array& x = self.p->array;
    const Array y = to_array(other, &x);
    const Array result = form == Form::reflected ? function(y, x) : function(x, y);
    if (form != Form::in_place || Internals::of(x).is_weak) return to_python(result);
    store_in_place(x, result);
    return nb::borrow(self.h);
  };
  type.def(method.c_str(), call, nb::is_operator(), nb::sig(signature.c_str()));
}

void bind_operators(Class& type) {
  using Table = std::initializer_list<std::pair<const char*, Binary>>;
  for (const auto& [name, function] : Table{{"add", add},
                                            {"sub", subtract},
                                            {"mul", multiply},
                                            {"truediv", divide},
                                            {"floordiv", floor_divide},
                                            {"mod", remainder},
                                            {"pow", pow},
                                            {"matmul", matmul},
                                            {"and", bitwise_and},
                                            {"or", bitwise_or},
                                            {"xor", bitwise_xor},
                                            {"lshift", bitwise_left_shift},
                                            {"rshift", bitwise_right_shift}}) {
    for (const Form form : {Form::plain, Form::reflected, Form::in_place})
      bind_operator(type, name, function, form);
  }
  for (const auto& [name, function] : Table{{"eq", equal},
                                            {"ne", not_equal},
                                            {"lt", less},
                                            {"le", less_equal},
                                            {"gt", greater},
                                            {"ge", greater_equal}}) {
    bind_operator(type, name, function, Form::plain);
  }
  type.def("__neg__", [](Self self) { return negative(self.array); })
      .def("__pos__", [](Self self) { return positive(self.array); })
      .def("__abs__", [](Self self) { return abs(self.array); })
      .def("__invert__", [](Self self) { return bitwise_invert(self.array); });
  type.attr("__hash__") = nb::none();
  type.attr("__array_priority__") = 100;  // makes NumPy's operators defer to ours
}

void bind_numbers(Class& type) {
  type.def("item", item, nb::sig("def item(self) -> typing.Any"),
           "Waits for the array's only element, and returns it as a Python number.")
      .def("__float__",
           [](Self self) {
             if (is_differentiated(self.array)) {
               package_item("_implicit_floats", "refuse_implicit_float")(self.array);
             }
             return nb::float_(item(self));
           })
      .def("__int__", [](Self self) { return nb::int_(item(self)); })
      .def("__complex__",
           [](Self self) {
             refuse_if_differentiated(self.array, "complex()");
             return nb::builtins()["complex"](item(self));
           })
      .def("__bool__",
           [](Self self) {
             if (self.array.size() != 1)
               fail("the truth of an array of {} elements is ambiguous; use any() or all()",
                    self.array.size());
             return self.array.item<bool>();
           })
      .def("__index__", [](Self self) {
        if (self.array.ndim() != 0 || !is_integer(self.array.dtype()))
          fail<TypeError>("only an integer array without axes is an index");
        return nb::int_(item(self));
      });
}

void bind_properties(Class& type) {
  const auto property = [&](const char* name, auto getter, const char* doc) {
    type.def_prop_ro(
        name, [getter](Self self) { return std::invoke(getter, self.array); }, doc);
  };
  const auto itemsize = [](const Array& x) { return size_of(x.dtype()); };
  const auto nbytes = [](const Array& x) { return x.size() * size_of(x.dtype()); };
  const auto transpose = [](const Array& x) { return permute_dims(x); };
  property("shape", &Array::shape, "The size of each axis.");
  property("dtype", &Array::dtype, "The type of the elements.");
  property("device", &Array::device, "The device that holds the elements.");
  property("ndim", &Array::ndim, "The number of axes.");
  property("size", &Array::size, "The number of elements.");
  property("itemsize", itemsize, "The number of bytes in one element.");
  property("nbytes", nbytes, "The number of bytes in all elements.");
  property("real", real, "The real parts. For complex numbers they are a copy.");
  property("imag", imag, "A copy of the imaginary parts.");
  property("T", transpose, "A view with the axes in reverse order.");
  property("mT", matrix_transpose, "A view with the last two axes swapped.");
}

// The buffer protocol exports a read-only copy on the host.
int get_buffer(PyObject* self, Py_buffer* view, int flags) noexcept {
  try {
    return PyObject_GetBuffer(package_item("_exchange", "read_only_copy")(nb::handle(self)).ptr(),
                              view, flags);
  } catch (nb::python_error& error) {
    // NumPy swallows any error here and tries __array__, so Ctrl-C must be raised again.
    if (error.matches(PyExc_KeyboardInterrupt)) PyErr_SetInterrupt();
    error.restore();
    view->obj = nullptr;
    return -1;
  }
}

}  // namespace

void bind_array(nb::module_& module) {
  static const std::array<PyType_Slot, 2> kSlots = {
      {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {}}};
  Class type(module, "Array", nb::type_slots(kSlots.data()), nb::is_weak_referenceable(),
             "An n-dimensional array of one dtype on one device, with NumPy's indexing and "
             "operators. It has no constructor: use `asarray`, `zeros` and the like.");
  type.def("__len__",
           [](Self self) {
             if (self.array.ndim() == 0) fail<TypeError>("an array without axes has no length");
             return self.array.shape()[0];
           })
      .def(
          "__getitem__",
          [](Self self, nb::handle key) { return self.array.at(to_indices(key, self.array)); },
          "key"_a.none())
      .def(
          "__setitem__",
          [](Self self, nb::handle key, nb::handle values) {
            self.array.assign(to_indices(key, self.array), to_array(values, &self.array));
          },
          "key"_a.none(), "values"_a)
      .def(
          "add_at",
          [](Self self, nb::handle key, nb::handle values) {
            self.array.add_at(to_indices(key, self.array), to_array(values, &self.array));
          },
          "key"_a.none(), "values"_a,
          "Adds in place like `x[key] += values`, but a repeated index adds each of its values.");
  bind_operators(type);
  bind_numbers(type);
  bind_properties(type);
}

}  // namespace ag::python
