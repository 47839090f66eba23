#include "caffe/net/recorder.h"

namespace anygpu::caffe {

void Recorder::record(const Value& value) {
  if (!tensors_.contains(value)) tensors_[value] = arena_.allocate("recorded", value.type());
}

void Recorder::record(const std::vector<Blob>& blobs) {
  for (const Blob& blob : blobs) record(blob.value);
}

std::vector<Assignment> Recorder::assignments() const {
  std::vector<Assignment> result;
  for (const auto& [value, tensor] : tensors_) {
    const OriginScope origin(value.origin());
    result.push_back({tensor, keep_ == Keep::sum ? tensor.value() + value : value});
  }
  return result;
}

void Recorder::clear() const {
  for (const auto& [value, tensor] : tensors_) tensor.write(std::vector<float>(value.size()));
}

std::vector<float> Recorder::read(const Value& value, int count) const {
  std::vector<float> values = tensors_.at(value).read();
  for (float& element : values) element /= static_cast<float>(count);
  return values;
}

std::vector<Output> Recorder::read(const std::vector<Blob>& blobs, int count) const {
  std::vector<Output> outputs;
  outputs.reserve(blobs.size());
  for (const Blob& blob : blobs) {
    outputs.push_back({blob.name, read(blob.value, count), blob.loss_weight});
  }
  return outputs;
}

}  // namespace anygpu::caffe
