#include "signature.h"

#include <algorithm>

#include "support/vectors.h"

namespace ag::python::torch {
namespace {

bool has_flag(nb::handle tensor, const nb::str& method) {
  const nb::object flag =
      nb::steal(PyObject_CallMethodObjArgs(tensor.ptr(), method.ptr(), nullptr));
  if (!flag) throw nb::python_error();
  return flag.is(Py_True);
}

}  // namespace

Signature::Signature(bool floats_are_data) : floats_are_data_(floats_are_data) {
  constexpr size_t kUsualKey = 512;
  key.reserve(kUsualKey);
  append('d', library().get_default_dtype().ptr());
}

bool Signature::add(nb::handle argument) {
  PyObject* const object = argument.ptr();
  if (argument.is_none() || PyBool_Check(object)) return append('c', object);
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    return append('i', PyLong_AsLongLongAndOverflow(object, &overflow)) && overflow == 0;
  }
  if (PyFloat_CheckExact(object)) {
    if (floats_are_data_) floats_.emplace_back(PyFloat_AsDouble(object));
    return append('f', floats_are_data_ ? 0.0 : PyFloat_AsDouble(object));
  }
  if (PyList_CheckExact(object) || PyTuple_CheckExact(object)) {
    append('l', nb::len(argument));
    return std::all_of(argument.begin(), argument.end(),
                       [&](nb::handle item) { return add(item); });
  }
  if (PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(library().tensor_type.ptr())))
    return add_tensor(argument);
  if (PyComplex_CheckExact(object)) return append('z', nb::cast<std::complex<double>>(argument));
  if (PyUnicode_CheckExact(object)) {
    const auto text = nb::cast<std::string_view>(argument);
    append('s', text.size());
    key += text;
    return true;
  }
  for (const nb::handle type : library().option_types) {
    if (argument.type().is(type)) return append('t', type.ptr()) && append('h', nb::hash(argument));
  }
  return false;
}

bool Signature::add_tensor(nb::handle tensor) {
  dlpack::Tensor view{};
  if (library().exchange->view(tensor.ptr(), &view) != 0) {
    PyErr_Clear();  // as for a sparse one
    return false;
  }
  if (view.device_type != dlpack::kExtensionDevice || has_flag(tensor, library().is_neg) ||
      (view.dtype.kind == dlpack::Kind::complex && has_flag(tensor, library().is_conj))) {
    return false;
  }
  tensors.push_back(tensor);
  append('T', view.rank);
  append_bytes(key, &view.dtype);
  append_bytes(key, view.shape, view.rank);
  append_bytes(key, view.strides, view.rank);
  if (std::count(view.shape, view.shape + view.rank, 0) > 0) return true;

  const uintptr_t address = view.data + view.byte_offset;
  Memory* const memory = Memory::at(address);
  if (memory == nullptr) return false;
  append(memory->stored ? 'w' : 'u', address - memory->address());
  key += memory->arrangement->key;
  return append('m', anygpu::add_once(memories, memory));
}

Arrays Signature::arrays() const {
  Arrays all;
  all.reserve(memories.size() + floats_.size());
  for (const Memory* memory : memories) {
    if (memory->stored) all.push_back(*memory->stored);
  }
  all.insert(all.end(), floats_.begin(), floats_.end());
  return all;
}

}  // namespace ag::python::torch
