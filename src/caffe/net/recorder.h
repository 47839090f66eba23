#pragma once

#include <map>
#include <vector>

#include "caffe/net/net.h"
#include "caffe/net/outputs.h"

namespace anygpu::caffe {

// Keeps values of a pass on the device until the host wants them.
class Recorder {
 public:
  enum class Keep : uint8_t { latest, sum };

  Recorder(Arena& arena, Keep keep) : arena_(arena), keep_(keep) {}

  void record(const Value& value);
  void record(const std::vector<Blob>& blobs);

  // Returns the assignments that the pass must include.
  std::vector<Assignment> assignments() const;

  void clear() const;

  // Both wait for the device, and divide what it holds by `count`.
  std::vector<float> read(const Value& value, int count = 1) const;
  std::vector<Output> read(const std::vector<Blob>& blobs, int count = 1) const;

 private:
  Arena& arena_;
  Keep keep_;
  std::map<Value, Tensor> tensors_;
};

}  // namespace anygpu::caffe
