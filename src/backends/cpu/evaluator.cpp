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
      if (period_of(steps_[input]) != period_of(step)) last_use[input] = SIZE_MAX;
    }
  }

  std::array<std::vector<int>, 3> pools;
  for (size_t i = 0; i < steps_.size(); ++i) {
    Step& step = steps_[i];
    const auto period = static_cast<size_t>(period_of(step));
    steps_by_period_[period].push_back(i);
    if (step.kind < Step::Kind::run_numbers) continue;
    std::vector<int>& unused = pools[period];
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

// Steps with one value per run are computed ahead, for a stretch of many blocks. One block has too
// few runs to amortise the interpreter.
Evaluator::Period Evaluator::period_of(const Step& step) const {
  if (step.kind == Step::Kind::constant || step.is_periodic) return Period::call;
  const bool is_per_run = step.kind >= Step::Kind::run_numbers && step.kind <= Step::Kind::run_load;
  return is_per_run && run_length_ > 1 ? Period::stretch : Period::block;
}

Evaluator::Span Evaluator::span_of(int64_t first, int64_t end, int first_run) const {
  const auto count = static_cast<int>(end - first);
  return {first, count, count / run_length_, first_run};
}

void Evaluator::reserve(Frame& frame) const {
  frame.registers.reserve(registers_ * kRegisterBytes);
  frame.values.resize(std::max(frame.values.size(), steps_.size()));
}

void Evaluator::evaluate(Frame& frame, int64_t first, int64_t end,
                         std::span<const void* const> work_results, const Consumer& consume) const {
  const int whole_block = block();
  const Span first_block = span_of(first, std::min(end, first + whole_block));
  for (const size_t i : steps_by_period_[static_cast<size_t>(Period::call)]) {
    if (steps_[i].kind == Step::Kind::constant) {
      frame.values[i] = steps_[i].memory;
    } else {
      run(i, frame, first_block);
    }
  }
  const int64_t stretch = int64_t{whole_block} * std::min(run_length_, kBlocksPerTask);
  for (int64_t start = first; start < end; start += stretch) {
    const int64_t stop = std::min(end, start + stretch);
    const Span ahead = span_of(start, stop);
    for (const size_t i : steps_by_period_[static_cast<size_t>(Period::stretch)])
      run(i, frame, ahead);
    for (Span span{start, 0, 0, 0}; span.first + span.count < stop;) {
      const int64_t at = span.first + span.count;
      span = span_of(at, std::min(stop, at + whole_block), span.first_run + span.runs);
      evaluate_block(frame, span, work_results);
      consume(at, span.count);
    }
  }
}

void Evaluator::evaluate_block(Frame& frame, const Span& span,
                               std::span<const void* const> work_results) const {
  const void** values = frame.values.data();
  for (const size_t i : steps_by_period_[static_cast<size_t>(Period::block)]) {
    const Step& step = steps_[i];
    if (step.kind == Step::Kind::per_value) {
      void* out = frame.registers.data() + step.out * kRegisterBytes;
      const int* in = step.inputs.data();
      // Routines read two inputs whether they need them or not.
      const std::array inputs = {values[in[0]], values[in[step.inputs.size() / 2]],
                                 values[step.inputs.back()]};
      values[i] = out;
      step.routine(out, inputs.data(), span.count, step.constant);
    } else if (step.may_point && span.runs == 1) {
      const int32_t start = static_cast<const int32_t*>(values[step.inputs[0]])[span.first_run];
      values[i] = step.slot->data() + start * step.value_bytes;
    } else if (step.out >= 0) {
      run(i, frame, span);
    } else {
      const bool is_load = step.kind == Step::Kind::in_place;
      const void* all = is_load ? step.slot->data() : work_results[step.constant];
      const int64_t skipped = is_load ? span.first : span.first - frame.first_work_result;
      values[i] = static_cast<const std::byte*>(all) + skipped * step.value_bytes;
    }
  }
}

void Evaluator::run(size_t index, Frame& frame, const Span& span) const {
  const Step& step = steps_[index];
  const int runs = span.runs;
  const int first_run = span.first_run;
  void* out = frame.registers.data() + step.out * kRegisterBytes;
  frame.values[index] = out;
  const auto input = [&](size_t number) {
    return static_cast<const int32_t*>(frame.values[step.inputs[number]]) +
           (step.kind >= Step::Kind::load ? first_run : 0);
  };
  switch (step.kind) {
    case Step::Kind::run_numbers:
      return routines_.count_from(out, nullptr, runs,
                                  static_cast<int32_t>(span.first / run_length_));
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
      std::array<const void*, 3> inputs{};
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = input(i < step.inputs.size() ? i : 0);
      step.routine(out, inputs.data(), step.kind == Step::Kind::per_run ? runs : span.count,
                   step.constant);
    }
  }
}

}  // namespace anygpu::cpu
