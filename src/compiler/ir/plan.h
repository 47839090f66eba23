#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/ir/kernel.h"
#include "compiler/ir/loop_schedule.h"
#include "graph/value.h"

namespace anygpu {

constexpr int64_t kTensorAlignment = 256;

// The memory of one tensor.
struct Slot {
  int64_t bytes = 0;
  int slab = -1;  // -1 for the caller's own tensors, and for views
  int64_t offset = 0;

  // A view is a part of the earlier slot `within`. It advances by `stride` bytes in each step of
  // `repetition`.
  int within = -1;
  int repetition = 0;
  int64_t stride = 0;
};

// Kernels that do not depend on each other, so that a device may launch them as one.
using Stage = std::vector<Kernel>;

// Says that a graph has come with other sizes before, and may come with more. A device then prefers
// kernels that take their sizes as arguments.
struct ShapeChange {
  std::set<int64_t> sizes;  // the plan's sizes that differ from those of the time before
  int count = 1;            // how often the graph has come with new sizes
};

struct Plan {
  std::vector<Slot> slots;  // the caller's tensors in their order, then temporaries, then views
  std::vector<int64_t> slab_bytes;
  std::vector<Stage> stages;
  Values products = {};  // the op::Product nodes, for the tuner
  std::vector<Repetition> repetitions = {};
  std::optional<ShapeChange> shape_change = {};

  // The kernels of all stages, in order.
  std::vector<const Kernel*> kernels() const;
};

// Empty for a slot that stays where it is.
Motion motion_of(const Plan& plan, int slot);

std::string describe(const Plan& plan);

}  // namespace anygpu
