#include "caffe/solver/loss_scaler.h"

#include "graph/operators.h"
#include "support/error.h"

namespace anygpu::caffe {

LossScaler::LossScaler(Arena& arena)
    : factor_(arena.allocate("loss scale", {})),
      good_steps_(arena.allocate("good steps", {{}, DType::int32})) {
  restore(LossScale::kFirst, 0);
}

void LossScaler::guard(Work& update, const Unscaled& step) const {
  for (auto& [tensor, value] : update.assignments) {
    value = where(step.are_finite, value, tensor.value());
  }
  update.assignments.push_back({factor_, step.next.factor});
  update.assignments.push_back({good_steps_, step.next.good_steps});
}

void LossScaler::restore(float factor, int32_t good_steps) const {
  const bool is_valid = factor >= LossScale::kLeast && factor <= LossScale::kGreatest &&
                        good_steps >= 0 && good_steps < LossScale::kStepsToGrow;
  if (!is_valid) fail("its loss scale, {:g} for {} steps, is out of range", factor, good_steps);
  factor_.write(std::vector{factor});
  good_steps_.write(std::vector{good_steps});
}

}  // namespace anygpu::caffe
