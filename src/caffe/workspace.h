#pragma once

#include <functional>
#include <random>
#include <string>

#include "caffe/sources.h"
#include "runtime/tensor.h"

namespace anygpu::caffe {

// What the nets of one run share. It outlives them.
struct Workspace {
  // A negative seed asks for a new one on every run.
  explicit Workspace(std::shared_ptr<Device> on, int64_t seed = -1)
      : device(std::move(on)), arena(device), random(seed < 0 ? std::random_device()() : seed) {}

  void note(const std::string& text) const {
    if (on_note) on_note(text);
  }

  std::shared_ptr<Device> device;
  Arena arena;
  std::mt19937_64 random;
  Precision precision = Precision::fp32;
  SourceOpener open_source;
  std::function<void(const std::string&)> on_note;
};

}  // namespace anygpu::caffe
