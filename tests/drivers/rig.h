// Runs a test on the fake driver.
#pragma once

#include <functional>

#include <gtest/gtest.h>

#include "ops/nn.h"
#include "runtime/bound_graph.h"

namespace anygpu::testing {

// Makes an input with numbers from -1 to 1.
using Draw = std::function<Value(const Shape&)>;
using Workload = std::function<Values(const Draw&)>;

class Rig {
 public:
  explicit Rig(std::shared_ptr<Device> device);

  const std::shared_ptr<Device>& device() const { return device_; }

  // Its results are results().
  BoundGraph load(const Workload& workload);
  std::vector<std::vector<float>> results() const;

  // Runs the workload twice here and once on the cpu device.
  void expect_right(const Workload& workload);

  // The error that loading the workload, running it and reading its results ends in.
  std::string error_of(const Workload& workload, int runs = 1);

 private:
  std::shared_ptr<Device> device_;
  std::vector<Tensor> outputs_;
};

// A driver reads its settings once, so `test` runs in a process of its own, with a fresh cache.
void with_driver(const std::string& words, const std::function<void(Rig&)>& test);

// The calls of with_driver() in `action` share one cache.
void sharing_a_cache(const std::function<void()>& action);

// What follows `event` in each such line of the driver's journal.
std::vector<std::string> journal(const std::string& event);

const std::vector<std::string>& warnings();

::testing::AssertionResult has_all(const std::string& text, const std::vector<std::string>& parts);

}  // namespace anygpu::testing
