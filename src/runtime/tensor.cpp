#include "runtime/tensor.h"

#include <algorithm>

#include "device/debugging.h"
#include "graph/primitives.h"
#include "runtime/check_log.h"
#include "runtime/memory_limits.h"
#include "support/error.h"
#include "support/integers.h"
#include "support/text.h"

namespace anygpu {
namespace {

constexpr int64_t kMebibyte = int64_t{1} << 20;
constexpr int64_t kSmallestBlock = 8 * kMebibyte;
constexpr int64_t kLargestBlock = 128 * kMebibyte;

void write_zeros(Device& device, const Address& to, int64_t bytes) {
  const std::vector<std::byte> zeros(std::min(bytes, kMebibyte));
  for (int64_t done = 0; done < bytes; done += kMebibyte) {
    device.write({to.buffer, to.offset + done},
                 std::span(zeros).first(std::min(kMebibyte, bytes - done)));
  }
}

}  // namespace

std::string describe_input(const Value& input) {
  return fmt::format("\"{}\" ({})", std::get<op::Input>(input.op()).name, to_string(input.type()));
}

void check_byte_count(const Value& input, size_t bytes) {
  if (static_cast<int64_t>(bytes) != input.type().bytes()) {
    fail("{} holds {} bytes, not {}", describe_input(input), input.type().bytes(), bytes);
  }
}

Tensor::Tensor(std::shared_ptr<Device> device, Address address, std::string name, TensorType type)
    : device_(std::move(device)),
      address_(std::move(address)),
      value_(input(std::move(name), std::move(type))) {}

void Tensor::clear_failures() const {
  for (const auto& log : *check_logs_) log->clear();
}

Tensor Tensor::relocated(std::shared_ptr<Device> device, Address address) const {
  Tensor other;
  other.device_ = std::move(device);
  other.address_ = std::move(address);
  other.value_ = value_;
  return other;
}

void Tensor::write(std::span<const std::byte> bytes) const {
  check_byte_count(value_, bytes.size());
  device_->write(address_, bytes);
}

void Tensor::read(std::span<std::byte> bytes) const {
  check_byte_count(value_, bytes.size());
  for (const auto& log : *check_logs_) log->verify();
  device_->read(address_, bytes);
}

Tensor Arena::allocate(std::string name, TensorType type) {
  const int64_t bytes = type.bytes();
  if (bytes > limit_ - used_bytes_) {
    fail<TooLarge>("with \"{}\" the tensors need more than {}", name, format_bytes(limit_));
  }
  if (!next_.buffer || next_.offset + bytes > capacity_) start_block(input(name, type));
  const Address address = next_;
  write_zeros(*device_, address, bytes);
  next_.offset += round_up(bytes, kTensorAlignment);
  used_bytes_ += bytes;
  Tensor tensor(device_, address, std::move(name), std::move(type));
  tensor.check_logs_ = check_logs_;
  return tensor;
}

// Blocks grow with the arena: a small model wastes little, and a large one needs few of them.
void Arena::start_block(const Value& first) {
  const DeviceInfo& device = device_->info();
  const int64_t bytes = first.type().bytes();
  check_fits_one_buffer(device, describe_input(first), bytes);
  const int64_t roomy =
      is_debugged(Debug::buffers) ? 0 : std::clamp(used_bytes_, kSmallestBlock, kLargestBlock);
  const int64_t capacity = std::max(bytes, std::min(roomy, device.max_buffer_bytes));
  next_ = {with_context(describe_input(first), [&] { return device_->allocate(capacity); }), 0};
  capacity_ = capacity;
  allocated_bytes_ += capacity;
}

}  // namespace anygpu
