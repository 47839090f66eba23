// The inputs of an array's graph. One without content stands for an argument of a traced function.
#pragma once

#include <cstring>

#include "arrays/core/check_status.h"
#include "device/device.h"
#include "graph/scan.h"

namespace ag {

using anygpu::Value;
using anygpu::Values;

// An array in a device's memory.
struct Stored final : anygpu::Content {
  explicit Stored(std::shared_ptr<anygpu::Buffer> memory) : buffer(std::move(memory)) {}

  std::shared_ptr<anygpu::Buffer> buffer;

  // Of integers that came from the host, so that they can be checked as indices without waiting.
  std::optional<std::pair<double, double>> extremes;

  mutable CheckStatus status;
};

// One element that is still on the host. Plans take it as data, so its value is in no kernel's
// text.
struct HostScalar final : anygpu::Content {
  explicit HostScalar(std::span<const std::byte> element) {
    std::memcpy(bytes.data(), element.data(), element.size());
  }

  template <typename Number>
  Number as() const {
    Number number{};
    std::memcpy(static_cast<void*>(&number), bytes.data(), sizeof number);
    return number;
  }

  std::array<std::byte, 16> bytes{};
};

template <typename Kind>
const Kind* content_of(const Value& node) {
  const auto* input = node.as<anygpu::op::Input>();
  const anygpu::Content* content = input != nullptr ? input->content.get() : nullptr;
  // Every argument of every step comes here several times, and dynamic_cast is much slower.
  const bool matches = content != nullptr && typeid(*content) == typeid(Kind);
  return matches ? static_cast<const Kind*>(content) : nullptr;
}

// Whether this is a stored leaf whose memory no other leaf shares.
inline bool owns_its_memory(const Value& node) {
  return content_of<Stored>(node) != nullptr &&
         node.as<anygpu::op::Input>()->content.use_count() == 1;
}

// The same value as a node of its own: it can be materialized or differentiated by itself.
inline Value alias_of(const Value& x) {
  return {anygpu::op::Reshape{}, {x}, x.type()};
}

inline Value leaf(std::shared_ptr<const anygpu::Content> content, anygpu::TensorType type) {
  return {anygpu::op::Input{"array", std::move(content)}, {}, std::move(type)};
}

}  // namespace ag
