// Loops and branches.
#pragma once

#include <functional>
#include <optional>
#include <set>

#include "graph/value.h"

namespace anygpu {

struct Scanned {
  std::vector<Value> carries;
  std::vector<Value> outputs;
};

// Makes the graph of one step, from the carries and one slice of each sequence. It is called once,
// and may use any other value from outside.
using ScanStep =
    std::function<Scanned(const std::vector<Value>& carries, const std::vector<Value>& slices)>;

struct ScanOptions {
  bool reverse = false;               // from the last slice; output i still belongs to slice i
  std::optional<int64_t> steps = {};  // needed only without sequences
};

// Runs `step` along the first axis of the sequences. Gives the last carries, and the outputs of all
// steps along a new first axis.
Scanned scan(const ScanStep& step, const std::vector<Value>& initial,
             const std::vector<Value>& sequences, const ScanOptions& options = {});

using Values = std::vector<Value>;

// Runs `step` on the carries for as long as `goes_on` makes a true bool of them. The host reads
// that before each step. It has no gradient.
Values while_loop(const std::function<Value(const Values&)>& goes_on,
                  const std::function<Values(const Values&)>& step, const Values& initial);

struct Branch {
  Values results;
  Values operands;  // the values from outside that it uses
  Values nodes;     // what it computes from those, oldest first
};

// Gives what `make` does if the bool `condition` holds, and zeros if not. Only then does it run.
// Nodes from before are operands, unless they are to be `repeated`. It has no gradient of its own.
Branch only_if(const Value& condition, const std::function<Values()>& make,
               const Values& repeated = {});

// The rest is for gradients and the compiler.

// The kind of product that can be done for all steps at once, outside the loop.
bool is_matrix_product(const Value& node);

// A step is an ordinary graph, cut off at its parameters. Those may be any nodes, and stand for the
// inputs of the loop's op::Scan nodes. So a gradient's step uses the nodes of the first as they
// are.
struct Loop {
  int64_t steps = 0;
  bool reverse = false;
  std::vector<Value> parameters = {};  // the carries, then the slices, then what it captures
  std::vector<Value> next = {};        // one per carry
  size_t slice_count = 0;
  bool guarded = false;  // it ends early, when the first carry is false; it has no slices or stacks

  bool is_carry(size_t parameter) const { return parameter < next.size(); }
  bool is_captured(size_t parameter) const { return parameter >= next.size() + slice_count; }
  bool is_slice(size_t parameter) const { return !is_carry(parameter) && !is_captured(parameter); }

  // What one step computes on the way to `results`, oldest first. Empty tensors are left out.
  std::vector<Value> nodes_for(const std::vector<Value>& results) const;

  // The parameters that `results` depend on, in their own step or through earlier ones.
  std::set<size_t> parameters_for(std::vector<Value> results) const;

  // The node of the step that an op::Scan of this loop gives.
  const Value& source_of(const op::Scan& result) const;
};

// For each loop that has results among `nodes`, what its step must compute for them.
std::map<const Loop*, std::vector<Value>> step_results(const std::vector<Value>& nodes);

// A loop and its inputs.
struct LoopCall {
  std::shared_ptr<const Loop> loop;
  std::vector<Value> inputs;

  Value last(size_t carry) const;

  // The values that any node of the step takes, along a new first axis.
  Value stacked(const Value& node) const;
};

// Completes a loop that has its carries and slices. What `results` and the next carries need that
// is the same in every step is computed beforehand, and captured.
LoopCall call_loop(Loop loop, std::vector<Value> inputs, std::vector<Value> results,
                   const Values& repeated = {});

}  // namespace anygpu
