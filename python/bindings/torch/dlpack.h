// The part of DLPack 1.3's binary interface through which PyTorch shows and makes tensors.
#pragma once

#include <cstdint>

namespace ag::python::dlpack {

constexpr uint32_t kMajorVersion = 1;
constexpr int32_t kExtensionDevice = 12;  // PyTorch's PrivateUse1

enum class Kind : uint8_t { integer = 0, natural = 1, ieee = 2, brain = 4, complex = 5, truth = 6 };

struct DataType {
  Kind kind;
  uint8_t bits;
  uint16_t lanes = 1;
};

struct Tensor {
  uintptr_t data;
  int32_t device_type;
  int32_t device_index;
  int32_t rank;
  DataType dtype;
  const int64_t* shape;
  const int64_t* strides;
  uint64_t byte_offset;
};

struct ManagedTensor {
  uint32_t major_version;
  uint32_t minor_version;
  void* context;
  void (*deleter)(ManagedTensor*);
  uint64_t flags;
  Tensor tensor;
};

// Each function returns 0, or sets a Python error.
struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  const void* older_api;
  const void* allocate;
  const void* export_managed;
  int (*import_managed)(ManagedTensor* tensor, void** python_tensor);
  int (*view)(void* python_tensor, Tensor* tensor);
};

}  // namespace ag::python::dlpack
