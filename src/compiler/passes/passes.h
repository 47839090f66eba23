// Graph-to-graph passes. Each takes a graph's outputs and returns the new ones. Inputs are kept.
#pragma once

#include <functional>

#include "compiler/ir/target.h"
#include "graph/value.h"

namespace anygpu {

// Rebuilds every node, oldest first, from the replacements of its inputs.
using Rebuild = std::function<Value(const Value& node, std::vector<Value> inputs)>;
std::vector<Value> rewrite(const std::vector<Value>& outputs, const Rebuild& rebuild);

// The same for a pass that remembers nothing and seldom applies. Nodes older than the first one
// that it changes are kept, so a pass with nothing to do gives back `outputs`.
std::vector<Value> revise(const std::vector<Value>& outputs, const Rebuild& rebuild);

// Whether they are the same op on the same inputs.
bool are_twins(const Value& a, const Value& b);

// Folds constants and identities, merges equal nodes, and removes gradient rules, checks and empty
// tensors.
std::vector<Value> simplify(const std::vector<Value>& outputs);

// Gives each loop only the parameters that its wanted results need, and pads the rows of its
// sequences and stacks to the alignment of tensors. Afterwards no two calls share a Loop.
std::vector<Value> prepare_scans(const std::vector<Value>& outputs);

// Computes each node in the axis order that its inputs have in memory, so that the transposes
// around channels-last convolutions cancel.
std::vector<Value> choose_layouts(const std::vector<Value>& outputs);

// Turns convolutions with one channel per group into sums over windows.
std::vector<Value> expand_depthwise(const std::vector<Value>& outputs);

// Lets a product of two 16-bit tensors read them as they are. That rounds nothing.
std::vector<Value> narrow_products(const std::vector<Value>& outputs);

// Gives convolutions of few input channels the multiple that the target asks for.
std::vector<Value> widen_channels(const std::vector<Value>& outputs, const Target& target,
                                  Precision precision);

// Makes products multiply in `precision`. With 16 bits, their operands and results are stored so,
// as are the large tensors between them. All other arithmetic stays float32.
std::vector<Value> lower_precision(const std::vector<Value>& outputs, Precision precision);

// Turns the 3x3 convolutions for which the target prefers it into transforms and smaller products.
std::vector<Value> use_winograd(const std::vector<Value>& outputs, const Target& target);

// Pads the operands of convolutions, so that every element that they read exists.
std::vector<Value> pad_convolutions(const std::vector<Value>& outputs);

// Turns long products and reductions into partial results and a reduction of those.
std::vector<Value> split_long_sums(const std::vector<Value>& outputs, const Target& target);

}  // namespace anygpu
