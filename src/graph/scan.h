// Loops and branches.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "graph/value.h"

namespace anygpu {

struct Scanned {
  Values carries;
  Values outputs;
};

// Traces one step, from the carries and one slice of each sequence. It is called once, and may
// capture any value from outside.
using ScanStep = std::function<Scanned(const Values& carries, const Values& slices)>;

struct ScanOptions {
  bool reverse = false;               // output i still belongs to slice i
  std::optional<int64_t> steps = {};  // needed only without sequences
};

// Runs `step` along the first axis of the sequences. Gives the last carries, and the outputs of all
// steps along a new first axis.
Scanned scan(const ScanStep& step, const Values& initial, const Values& sequences,
             const ScanOptions& options = {});

// Runs `step` on the carries while `condition` of them is true. The host reads the condition before
// each step. It has no gradient.
Values while_loop(const std::function<Value(const Values&)>& condition,
                  const std::function<Values(const Values&)>& step, const Values& initial);

struct Branch {
  Values results;
  Values operands;  // the values from outside that it uses
  Values nodes;     // what it computes from those, in topological order
};

// Returns the results of `make` if the bool `condition` holds. Otherwise it skips that work, and
// returns zeros. Older nodes become operands, except that `repeated` ones are recomputed inside the
// branch. It has no gradient of its own.
Branch only_if(const Value& condition, const std::function<Values()>& make,
               const Values& repeated = {});

// The rest is for gradients and the compiler.

// Whether this is a plain 2-D matmul, which can be hoisted out of a loop for all steps at once.
bool is_matrix_product(const Value& node);

// The step (the loop's body) is an ordinary graph that ends at its parameters. Parameter i may be
// any node, and is bound to input i of the loop's op::Scan nodes. That lets the backward step use
// nodes of the forward step as parameters, without copying the graph.
struct Loop {
  int64_t steps = 0;
  bool reverse = false;
  Values parameters = {};  // the carries, then the slices, then what it captures
  Values next = {};        // one per carry
  size_t slice_count = 0;
  bool guarded = false;  // a while loop on the first carry; it has no slices or stacks

  bool is_carry(size_t parameter) const { return parameter < next.size(); }
  bool is_captured(size_t parameter) const { return parameter >= next.size() + slice_count; }
  bool is_slice(size_t parameter) const { return !is_carry(parameter) && !is_captured(parameter); }

  // The nodes that one step computes for `results`, in topological order, without empty tensors.
  Values nodes_for(const Values& results) const;

  // The parameters that `results` depend on, in their own step or through earlier ones.
  std::set<size_t> parameters_for(Values results) const;

  // The node of the step whose value an op::Scan of this loop returns.
  const Value& source_of(const op::Scan& result) const;
};

// For each loop with results among `nodes`, the values that its step must compute.
std::map<const Loop*, Values> step_results(const Values& nodes);

// A loop and its inputs.
struct LoopCall {
  std::shared_ptr<const Loop> loop;
  Values inputs;

  Value last(size_t carry) const;

  // The values that any node of the step takes, along a new first axis.
  Value stacked(const Value& node) const;
};

// Completes a loop that has its carries and slices, with loop-invariant code motion: every
// invariant value that `results` or the next carries need is computed before the loop, and
// captured.
LoopCall call_loop(Loop loop, Values inputs, Values results, const Values& repeated = {});

}  // namespace anygpu
