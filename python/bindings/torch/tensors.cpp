#include "tensors.h"

#include <unordered_map>

#include "arrays/functions/inlining.h"

namespace ag::python::torch {
namespace {

constexpr uintptr_t kFirstAddress = uintptr_t{1} << 62U;
constexpr unsigned kAddressBits = 35;  // enough for the largest array
constexpr uint32_t kSerials = 1U << 27U;

struct Registry {
  std::optional<Library> library;
  std::unordered_map<uint32_t, Memory*> memories;
  uint32_t next_serial = 0;
  std::vector<uint32_t> written;
  int64_t writes = 0;
};

// Never destroyed, since tensors may outlive it.
Registry& registry() {
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

dlpack::DataType data_type_of(DType dtype) {
  using enum dlpack::Kind;
  const auto bits = static_cast<uint8_t>(8 * size_of(dtype));
  if (is_integer(dtype)) return {is_signed(dtype) ? integer : natural, bits};
  if (is_float(dtype)) return {dtype == DType::bfloat16 ? brain : ieee, bits};
  return {is_complex(dtype) ? complex : truth, bits};
}

// PyTorch frees storages on any thread, with or without the GIL.
void release(dlpack::ManagedTensor* tensor) {
  const std::unique_ptr<dlpack::ManagedTensor> owned(tensor);
  if (!nb::is_alive()) return;
  const nb::gil_scoped_acquire gil;
  nb::handle(static_cast<PyObject*>(owned->context)).dec_ref();
}

}  // namespace

Library::Library(nb::handle module)
    : tensor_type(module.attr("Tensor")),
      get_default_dtype(module.attr("get_default_dtype")),
      option_types(nb::make_tuple(module.attr("dtype"), module.attr("device"),
                                  module.attr("layout"), module.attr("memory_format"))) {
  const nb::object capsule = tensor_type.attr("__dlpack_c_exchange_api__");
  exchange = static_cast<const dlpack::ExchangeApi*>(
      PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  if (exchange == nullptr) throw nb::python_error();
  if (exchange->major_version != dlpack::kMajorVersion)
    fail("this PyTorch has DLPack {}, which needs a newer anygpu", exchange->major_version);
}

void set_library(nb::handle module) {
  registry().library.emplace(module);
}

const Library& library() {
  const std::optional<Library>& known = registry().library;
  if (!known) fail("import anygpu.torch first");
  return *known;
}

Arrangement::Arrangement(nb::handle its_tuple)
    : tuple(nb::borrow(its_tuple)),
      shape(from_python<Shape>(nb::object(tuple[0][0]))),
      strides(from_python<Shape>(nb::object(tuple[0][1]))) {
  const std::array<int64_t, 3> rest = {std::ssize(shape), nb::hash(nb::object(tuple[1])),
                                       nb::cast<bool>(tuple[2]) ? 1 : 0};
  append_bytes(key, &rest);
  append_bytes(key, shape.data(), shape.size());
  append_bytes(key, strides.data(), strides.size());
}

Memory::Memory(std::shared_ptr<const Arrangement> its_arrangement, std::optional<Array> its_array)
    : arrangement(std::move(its_arrangement)), stored(std::move(its_array)) {
  Registry& all = registry();
  while (!all.memories.emplace(all.next_serial % kSerials, this).second) ++all.next_serial;
  serial_ = all.next_serial++ % kSerials;
}

Memory::~Memory() {
  registry().memories.erase(serial_);
}

uintptr_t Memory::address() const {
  return kFirstAddress | uintptr_t{serial_} << kAddressBits;
}

Memory* Memory::at(uintptr_t address) {
  if (address < kFirstAddress) return nullptr;
  const auto found = registry().memories.find((address - kFirstAddress) >> kAddressBits);
  return found != registry().memories.end() ? found->second : nullptr;
}

void Memory::mark_written() {
  ++version;
  if (is_tracing()) return;
  ++registry().writes;
  if (!std::exchange(is_marked_, true)) registry().written.push_back(serial_);
}

int64_t Memory::count_of_writes() {
  return registry().writes;
}

Arrays Memory::take_written() {
  Registry& all = registry();
  Arrays arrays;
  for (const uint32_t serial : std::exchange(all.written, {})) {
    const auto found = all.memories.find(serial);
    if (found == all.memories.end()) continue;
    Memory& memory = *found->second;
    memory.is_marked_ = false;
    if (memory.stored) arrays.push_back(*memory.stored);
  }
  all.writes = 0;
  return arrays;
}

nb::object new_tensor(const std::shared_ptr<const Arrangement>& arrangement, const Array& stored) {
  auto memory = std::make_unique<Memory>(arrangement, stored);
  memory->mark_written();
  const dlpack::Tensor layout{.data = memory->address(),
                              .device_type = dlpack::kExtensionDevice,
                              .device_index = 0,
                              .rank = stored.ndim(),
                              .dtype = data_type_of(stored.dtype()),
                              .shape = arrangement->shape.data(),
                              .strides = arrangement->strides.data(),
                              .byte_offset = 0};
  nb::object owner = nb::cast(memory.release(), nb::rv_policy::take_ownership);
  // The tensor's storage calls release().
  auto* managed = new dlpack::ManagedTensor{
      dlpack::kMajorVersion, 0, owner.release().ptr(), release, 0, layout};
  void* tensor = nullptr;
  if (library().exchange->import_managed(managed, &tensor) != 0) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(tensor));
}

bool is_tracing() {
  return Trace::is_active() || InlinedFunction::is_tracing();
}

}  // namespace ag::python::torch
