#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ag {

class Runner;

class Device {
 public:
  // auto, cpu, gpu, gpu:N, openclP:D, cudaN, or part of a name. It is opened at its first use.
  explicit Device(std::string_view name);

  const std::string& id() const;  // "opencl0:0"
  const std::string& name() const;
  bool is_gpu() const;
  bool has_float64() const;
  int64_t memory_bytes() const;

  // The memory of the arrays that have been computed.
  int64_t bytes_in_use() const;

  // The most that those and the temporaries of a computation have taken at once.
  int64_t peak_bytes() const;

  // Waits for the work that has been started on it.
  void synchronize() const;

  bool operator==(const Device&) const = default;

 private:
  friend struct Internals;
  explicit Device(Runner* runner) : runner_(runner) {}

  Runner* runner_;
};

// An empty value means the default device.
using Where = std::optional<Device>;

std::vector<Device> devices();

// The default is the device that ANYGPU_DEVICE names, or else auto.
Device default_device();
void set_default_device(const Device& device);

// The precision of matrix products and convolutions of float32 arrays: fp32, tf32, fp16 or bf16.
// The default is the one that ANYGPU_PRECISION names, or else fp32.
std::string_view default_precision();
void set_default_precision(std::string_view name);

}  // namespace ag
