#pragma once

#include <set>
#include <span>
#include <vector>

#include "device/device.h"
#include "graph/value.h"

namespace anygpu {

class CheckLog;

// "weights" (float32[10, 500]).
std::string describe_input(const Value& input);

// Fails unless the input has exactly that size.
void check_byte_count(const Value& input, size_t bytes);

// A row-major array that lives on a device. Copies share the memory.
class Tensor {
 public:
  Tensor() = default;
  Tensor(std::shared_ptr<Device> device, Address address, std::string name, TensorType type);

  // The graph input that stands for this tensor's content when a run starts.
  const Value& value() const { return value_; }
  const TensorType& type() const { return value_.type(); }
  const Address& address() const { return address_; }
  const std::shared_ptr<Device>& device() const { return device_; }

  // From now on, reading this tensor or any other of its arena throws the failures in `log`.
  void depend_on(const std::shared_ptr<CheckLog>& log) const { check_logs_->insert(log); }
  // Lets it be read again after such a failure.
  void clear_failures() const;

  // The same graph input, with its content in another place.
  Tensor relocated(std::shared_ptr<Device> device, Address address) const;

  // Both take exactly type().bytes() bytes.
  void write(std::span<const std::byte> bytes) const;
  void read(std::span<std::byte> bytes) const;

  template <typename Element>
  void write(const std::vector<Element>& elements) const {
    write(std::as_bytes(std::span(elements)));
  }

  template <typename Element = float>
  std::vector<Element> read() const {
    std::vector<Element> elements(type().bytes() / sizeof(Element));
    read(std::as_writable_bytes(std::span(elements)));
    return elements;
  }

 private:
  friend class Arena;
  using CheckLogs = std::set<std::shared_ptr<CheckLog>>;

  std::shared_ptr<Device> device_;
  Address address_;
  Value value_;
  std::shared_ptr<CheckLogs> check_logs_ = std::make_shared<CheckLogs>();
};

// Packs long-lived tensors into a few buffers, so that one launch can reach many of them.
class Arena {
 public:
  explicit Arena(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  // The tensor starts as zeros. It stays valid when the arena is gone.
  Tensor allocate(std::string name, TensorType type);

  // Refuses tensors from now on that would bring used_bytes() above this.
  void limit_to(int64_t bytes) { limit_ = bytes; }

  int64_t used_bytes() const { return used_bytes_; }

  // With the unused room in its buffers.
  int64_t allocated_bytes() const { return allocated_bytes_; }

 private:
  void start_block(const Value& first);

  std::shared_ptr<Device> device_;
  std::shared_ptr<Tensor::CheckLogs> check_logs_ = std::make_shared<Tensor::CheckLogs>();
  Address next_;
  int64_t capacity_ = 0;
  int64_t used_bytes_ = 0;
  int64_t allocated_bytes_ = 0;
  int64_t limit_ = INT64_MAX;
};

}  // namespace anygpu
