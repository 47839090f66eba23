#include "backends/cpu/evaluator.h"

#include <algorithm>
#include <array>

namespace anygpu::cpu {
namespace {

constexpr int64_t kRegisterBytes = kBlock * sizeof(int64_t) + kSlackBytes;

}  // namespace

void Evaluator::assign_registers() {
  std::vector<size_t> last_use(steps_.size());
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (const int input : steps_[i].inputs) last_use[input] = i;
  }
  for (const int result : results_) last_use[result] = SIZE_MAX;
  // What is computed ahead has to outlast the blocks that use it.
  for (const Step& step : steps_) {
    for (const int input : step.inputs) {
      if (is_ahead(steps_[input]) && !is_ahead(step)) last_use[input] = SIZE_MAX;
    }
  }

  std::array<std::vector<int>, 2> pools;
  for (size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    if (step.kind < Step::Kind::run_numbers) continue;
    std::vector<int>& unused = pools[is_ahead(step) ? 1 : 0];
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

// Steps with one value per run are computed ahead, for many blocks at once. One block has too few
// runs to amortise the interpreter.
bool Evaluator::is_ahead(const Step& step) const {
  return run_length_ > 1 && step.kind >= Step::Kind::run_numbers &&
         step.kind <= Step::Kind::run_load;
}

void Evaluator::reserve(Frame& frame) const {
  frame.registers.reserve(registers_ * kRegisterBytes);
  frame.values.resize(std::max(frame.values.size(), steps_.size()));
}

void Evaluator::evaluate(Frame& frame, int64_t first, int64_t end,
                         std::span<const void* const> work_results, const Consumer& consume) const {
  const int64_t stretch = int64_t{block()} * std::min(run_length_, kBlocksPerTask);
  for (int64_t start = first; start < end; start += stretch) {
    const int64_t stop = std::min(end, start + stretch);
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].kind == Step::Kind::constant) frame.values[i] = steps_[i].memory;
      if (is_ahead(steps_[i])) run(i, frame, start, static_cast<int>(stop - start), 0);
    }
    for (int64_t at = start; at < stop; at += block()) {
      const int count = static_cast<int>(std::min<int64_t>(block(), stop - at));
      evaluate_block(frame, at, count, static_cast<int>(at - start) / run_length_, work_results);
      consume(at, count);
    }
  }
}

void Evaluator::evaluate_block(Frame& frame, int64_t first, int count, int first_run,
                               std::span<const void* const> work_results) const {
  for (const size_t i : block_steps_) {
    const Step& step = steps_[i];
    if (step.out >= 0) {
      run(i, frame, first, count, first_run);
    } else {
      const bool is_load = step.kind == Step::Kind::in_place;
      const void* all = is_load ? step.slot->data() : work_results[step.constant];
      const int64_t skipped = is_load ? first : first - frame.first_work_result;
      frame.values[i] = static_cast<const std::byte*>(all) + skipped * step.value_bytes;
    }
  }
}

void Evaluator::run(size_t index, Frame& frame, int64_t first, int count, int first_run) const {
  const Step& step = steps_[index];
  void* out = frame.registers.data() + step.out * kRegisterBytes;
  frame.values[index] = out;
  const int runs = count / run_length_;
  const auto input = [&](size_t number) {
    return static_cast<const int32_t*>(frame.values[step.inputs[number]]) +
           (step.kind >= Step::Kind::load ? first_run : 0);
  };
  switch (step.kind) {
    case Step::Kind::run_numbers:
      return routines_.count_from(out, nullptr, runs, static_cast<int32_t>(first / run_length_));
    case Step::Kind::run_load:
    case Step::Kind::load:
      return step.load(out, step.slot->data(),
                       {input(0), step.inputs.size() > 1 ? input(1) : nullptr, runs,
                        step.kind == Step::Kind::load ? run_length_ : 1, step.constant});
    case Step::Kind::spread:
      if (steps_[step.inputs[0]].value_bytes == sizeof(int32_t)) {
        return routines_.spread(out, input(0), runs, run_length_, step.constant);
      }
      for (int i = 0; i < runs; ++i) {
        std::fill_n(static_cast<uint64_t*>(out) + i * run_length_, run_length_,
                    static_cast<const uint64_t*>(frame.values[step.inputs[0]])[first_run + i]);
      }
      return;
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
