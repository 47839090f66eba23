// Runs graphs on a device, and compares the results with the reference.
#pragma once

#include <optional>
#include <random>

#include <gtest/gtest.h>

#include "engine/reference.h"
#include "runtime/bound_graph.h"

namespace anygpu::testing {

// The same numbers with every standard library, which its distributions do not promise.
class Random {
 public:
  explicit Random(uint32_t seed) : engine_(seed) {}

  double real(double low, double high) {
    return low + (high - low) * static_cast<double>(engine_()) * 0x1p-32;
  }

  // Both ends are included.
  int64_t integer(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }

  template <typename Items>
  auto pick(const Items& items) {
    return items[integer(0, std::ssize(items) - 1)];
  }

 private:
  std::mt19937 engine_;
};

// An input that is drawn from [low, high], unless `exactly` lists its elements.
struct InputSpec {
  Shape shape;
  double low = -1;
  double high = 1;
  DType dtype = DType::float32;
  Array exactly = {};
};

// Makes an input node, and puts its content into `contents`.
Value draw_input(const InputSpec& spec, Random& random, Contents& contents);

// Floats may differ by `tolerance`, relative to their own size plus the array's typical size.
::testing::AssertionResult agrees(const Array& actual, const Array& expected, double tolerance);

struct Update {
  Value input;
  Value value;
};

constexpr double kFloatTolerance = 2e-5;

// Suits a product or two in that precision.
double tolerance_of(Precision precision);

// Runs one program that stores `outputs` and applies `updates` in place. Checks those against the
// reference, which knows no precision, and that the other inputs are untouched.
void expect_device_agrees(const std::shared_ptr<Device>& device, const Contents& inputs,
                          const Values& outputs, const std::vector<Update>& updates = {},
                          Precision precision = Precision::fp32,
                          std::optional<double> tolerance = {});

// The text of the Error that `action` raises has all of `parts`.
::testing::AssertionResult fails_with(const std::function<void()>& action,
                                      const std::vector<std::string>& parts);

}  // namespace anygpu::testing
