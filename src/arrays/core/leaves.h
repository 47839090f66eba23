// The inputs of an array's graph. One without content stands for an argument of a traced function.
#pragma once

#include <cstring>

#include "arrays/core/verdicts.h"
#include "graph/scan.h"

namespace ag {

using anygpu::Value;
using anygpu::Values;

struct Stored final : anygpu::Content {
  Stored(Pool& pool, int64_t bytes) : lease(pool, bytes) {}

  Pool::Lease lease;

  // Of integers that came from the host, so that they can be checked as indices without waiting.
  std::optional<std::pair<double, double>> extremes;

  mutable Verdict verdict;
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
    std::memcpy(&number, bytes.data(), sizeof number);
    return number;
  }

  std::array<std::byte, 8> bytes{};
};

template <typename Kind>
const Kind* content_of(const Value& node) {
  const auto* input = node.as<anygpu::op::Input>();
  return input != nullptr ? dynamic_cast<const Kind*>(input->content.get()) : nullptr;
}

// The same value as a node of its own: one that may settle, or be a gradient's target, by itself.
inline Value alias_of(const Value& x) {
  return {anygpu::op::Reshape{}, {x}, x.type()};
}

inline Value leaf(std::shared_ptr<const anygpu::Content> content, anygpu::TensorType type) {
  return {anygpu::op::Input{"array", std::move(content)}, {}, std::move(type)};
}

}  // namespace ag
