// The table of cases. Each is checked for its values and its gradients, on every device.
#pragma once

#include <functional>
#include <string>

#include "engine/harness.h"

namespace anygpu::testing {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

enum class Gradients : uint8_t {
  exact,      // they also match finite differences
  on_device,  // the function has kinks at these inputs, or overrides its derivative
  none,
};

struct Case {
  std::string name;
  std::vector<InputSpec> inputs;
  std::function<Values(const Values&)> function;
  Gradients gradients = Gradients::exact;
  Precision precision = Precision::fp32;
  std::optional<double> tolerance = {};  // else the precision's
};

using Cases = std::vector<Case>;

Cases scalar_cases();
Cases view_cases();
Cases reduction_cases();
Cases product_cases();
Cases network_cases();
Cases attention_cases();
Cases precision_cases();
Cases scan_cases();
Cases array_cases();

// Layers at their real sizes, where the cost model chooses as it does for users.
Cases large_cases();

// Every 16-bit float, every tie between two, and the programs in the other precisions.
Cases thorough_precision_cases();

Cases thorough_scan_cases();

// The corners of the cpu device's loops over windows and channels.
Cases stencil_cases();

// Long heads, several blocks, and every option in 16 bits.
Cases thorough_attention_cases();

inline InputSpec floats(Shape shape, double low = -1, double high = 1) {
  return {std::move(shape), low, high};
}

inline InputSpec integers(Shape shape, double low, double high, DType dtype = DType::int32) {
  return {std::move(shape), low, high, dtype};
}

inline InputSpec words(Shape shape) {
  return integers(std::move(shape), 0, UINT32_MAX, DType::uint32);
}

inline InputSpec exactly(const Array& elements) {
  return {.shape = {std::ssize(elements)}, .exactly = elements};
}

}  // namespace anygpu::testing

// The function of a case: its outputs, in terms of its inputs x[0], x[1], ...
#define OUTPUTS(...) []([[maybe_unused]] const Values& x) { return Values{__VA_ARGS__}; }
