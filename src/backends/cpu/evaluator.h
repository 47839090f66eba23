#pragma once

#include <array>
#include <functional>
#include <span>

#include "backends/cpu/memory.h"
#include "compiler/ir/kernel.h"

namespace anygpu::cpu {

// The most values that are computed at once. A body's live registers should fit the first-level
// cache.
constexpr int kBlock = 512;

// Enough that handing a task out costs little.
constexpr int kBlocksPerTask = 16;

// The memory of each slot. It may move from one run to the next.
using Slots = std::vector<std::span<std::byte>>;

// A value as a register holds it.
struct Constant {
  Constant(double value, DType dtype);

  void fill(void* values, int64_t count) const;

  int64_t bytes;
  uint64_t bits;
};

// Interprets a body for a block of consecutive positions, one instruction at a time.
//
// Positions are taken in runs, within which every address moves by a constant stride and every
// bound stays the same. Addresses are therefore computed once per run.
class Evaluator {
 public:
  struct Space {
    int64_t positions;
    int run_length;
    // The body's variables, given the position.
    std::function<Index::Bindings(const Index& position)> bindings;
  };

  // A thread's working memory.
  struct Frame {
    Memory registers;
    std::vector<const void*> values;
    int64_t first_work_result = 0;  // the position with which the work results start
  };

  Evaluator(const Body& body, const Space& space, const Slots& slots, const Routines& routines);

  // The longest run length that divides `extent` and is valid for the body. `space_for` gives the
  // space for a run length.
  static Space with_longest_runs(const Body& body, int64_t extent,
                                 const std::function<Space(int run_length)>& space_for);

  int run_length() const { return run_length_; }

  // The most positions that are computed at once: a whole number of runs.
  int block() const { return kBlock / run_length_ * run_length_; }

  void reserve(Frame& frame) const;

  // Computes positions [first, end), which are whole runs, and hands each block to `consume`.
  // work_results[n] holds result n of the kernel's work, for all positions.
  using Consumer = std::function<void(int64_t first, int count)>;
  void evaluate(Frame& frame, int64_t first, int64_t end, std::span<const void* const> work_results,
                const Consumer& consume) const;

  // A register's value per position.
  const void* result(const Frame& frame, size_t result) const {
    return frame.values[results_[result]];
  }

 private:
  friend class StepBuilder;

  struct Step {
    enum class Kind : uint8_t {
      constant,     // `memory`
      in_place,     // `slot`, from the block's first position on
      work_result,  // the same for work result number `constant`
      run_numbers,
      per_run,    // `routine`, with one value for each run
      run_load,   // one element of `slot` for each run; the inputs are as for `load`
      per_value,  // `routine`
      load,       // runs of `slot`; the inputs are their starts and, if there are two, validity
      spread,     // the input's value for each run, plus `constant` per step within the run
    };

    Kind kind;
    std::vector<int> inputs = {};
    Routine routine = nullptr;
    int32_t constant = 0;  // the stride of a load
    const void* memory = nullptr;
    const std::span<std::byte>* slot = nullptr;
    Load load = nullptr;
    int64_t value_bytes = 4;
    int out = -1;              // a register, for the kinds that fill one
    bool is_periodic = false;  // all runs have the same values, as for a channel's parameters
    bool may_point = false;    // a load whose single run may be read where it is
  };

  // How often a step is computed.
  enum class Period : uint8_t { block, stretch, call };

  // Some whole runs.
  struct Span {
    int64_t first;
    int count;
    int runs;
    int first_run;  // within the stretch
  };

  void assign_registers();
  Period period_of(const Step& step) const;
  Span span_of(int64_t first, int64_t end, int first_run = 0) const;
  void evaluate_block(Frame& frame, const Span& span,
                      std::span<const void* const> work_results) const;
  void run(size_t index, Frame& frame, const Span& span) const;

  const Routines& routines_;
  int run_length_;
  std::vector<Step> steps_;
  std::array<std::vector<size_t>, 3> steps_by_period_;
  std::vector<int> results_;
  std::vector<Memory> constants_;
  int registers_ = 0;
};

}  // namespace anygpu::cpu
