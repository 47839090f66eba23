#include "cpu/evaluator.h"

#include <array>

namespace anygpu::cpu {
namespace {

constexpr int64_t kRegisterBytes = kBlock * sizeof(int32_t) + kSlackBytes;

}  // namespace

void Evaluator::assign_registers() {
  std::vector<size_t> last_use(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (const int input : steps_[i].inputs) last_use[input] = i;
  }
  for (const int result : results_) last_use[result] = SIZE_MAX;

  std::vector<int> unused;
  for (size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    if (step.kind < Step::Kind::run_numbers) continue;
    if (unused.empty()) unused.push_back(registers_++);
    step.out = unused.back();
    unused.pop_back();
    for (const int input : step.inputs) {
      if (last_use[input] != i || steps_[input].out < 0) continue;
      unused.push_back(steps_[input].out);
      last_use[input] = 0;
    }
  }
}

void Evaluator::reserve(Frame& frame) const {
  frame.registers.reserve(registers_ * kRegisterBytes);
  frame.values.resize(std::max(frame.values.size(), steps_.size()));
}

void Evaluator::evaluate(Frame& frame, int64_t first, int count,
                         std::span<const void* const> work_results) const {
  for (size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    if (step.out >= 0) {
      void* out = frame.registers.data() + step.out * kRegisterBytes;
      run(step, out, frame, first, count);
      frame.values[i] = out;
    } else if (step.kind == Step::Kind::constant) {
      frame.values[i] = step.memory;
    } else {
      const void* all =
          step.kind == Step::Kind::in_place ? step.memory : work_results[step.constant];
      frame.values[i] = static_cast<const int32_t*>(all) + first;
    }
  }
}

void Evaluator::run(const Step& step, void* out, const Frame& frame, int64_t first,
                    int count) const {
  const int runs = count / run_length_;
  const auto input = [&](size_t number) {
    return static_cast<const int32_t*>(frame.values[step.inputs[number]]);
  };
  switch (step.kind) {
    case Step::Kind::run_numbers:
      return routines_.count_from(out, nullptr, runs, static_cast<int32_t>(first / run_length_));
    case Step::Kind::load:
      return (step.bytes ? routines_.load_bytes : routines_.load_words)(
          out, step.memory,
          {input(0), step.inputs.size() > 1 ? input(1) : nullptr, runs, run_length_,
           step.constant});
    case Step::Kind::spread:
      return routines_.spread(out, input(0), runs, run_length_, step.constant);
    default: {
      // Routines read two inputs whether they need them or not.
      std::array<const void*, 3> inputs{};
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = input(i < step.inputs.size() ? i : 0);
      step.routine(out, inputs.data(), step.kind == Step::Kind::per_run ? runs : count,
                   step.constant);
    }
  }
}

}  // namespace anygpu::cpu
