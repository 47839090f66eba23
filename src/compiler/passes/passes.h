// Graph-to-graph passes. Each takes a graph's outputs and returns the new ones. Inputs are kept.
#pragma once

#include <functional>

#include "compiler/ir/target.h"
#include "graph/value.h"

namespace anygpu {

// Rebuilds every node, in topological order, from the replacements of its inputs.
using Rebuild = std::function<Value(const Value& node, Values inputs)>;
Values rewrite(const Values& outputs, const Rebuild& rebuild);

// rewrite() for a stateless pass that seldom applies. `replace` gets each node with its new inputs,
// and returns it or a replacement. Nodes before the first change are kept, so a pass with nothing
// to do returns `outputs` itself.
Values revise(const Values& outputs, const std::function<Value(const Value& node)>& replace);

// Whether they are the same op on the same inputs.
bool are_equivalent(const Value& a, const Value& b);

// Replaces complex tensors by their parts. Complex outputs become pairs, and `inputs` gets the
// input of pairs that stands for each complex one.
Values lower_complex(const Values& outputs, std::map<Value, Value>& inputs);

// Constant folding, algebraic simplification and common subexpression elimination. It also removes
// gradient rules, checks and empty tensors. Like every pass, it does dead code elimination, because
// only nodes that the outputs need are rebuilt.
Values simplify(const Values& outputs);

// Merges small loops that are independent, and have one length and direction.
Values fuse_loops(const Values& outputs);

// Removes each loop's dead parameters, and pads the rows of its sequences and stacks to the
// alignment of tensors. Afterwards no two calls share a Loop.
Values prepare_scans(const Values& outputs);

// Layout assignment: computes each node in the axis order that its inputs have in memory, so that
// the transposes around channels-last convolutions cancel.
Values choose_layouts(const Values& outputs);

// Replaces the attention that the target does not fuse by products and a softmax.
Values expand_attention(const Values& outputs, const Target& target);

// Turns a matrix product with one row or one column into a sum, if the target prefers that.
Values expand_vector_products(const Values& outputs, const Target& target);

// Pads the rows of a large matrix product's tensors to the multiple that the target asks for.
Values align_matrices(const Values& outputs, const Target& target, Precision precision);

// In an input gradient, turns an axis that the filter spans whole into channels.
Values fold_spanned_axes(const Values& outputs);

// Whether the node is a convolution, or a gradient of one, with one channel per group.
bool is_depthwise(const Value& node);

// Turns pooling, depthwise convolutions and their gradients into op::Stencil, where it applies.
Values use_stencils(const Values& outputs);

// Turns depthwise convolutions into sums over windows.
Values expand_depthwise(const Values& outputs);

// Merges the groups of a filter gradient that are narrower than the target likes.
Values merge_groups(const Values& outputs, const Target& target, Precision precision);

// Lets a product of two 16-bit tensors read them without widening. No further rounding occurs.
Values narrow_products(const Values& outputs);

// Pads a convolution with few input channels to the multiple that the target asks for.
Values widen_channels(const Values& outputs, const Target& target, Precision precision);

// Mixed precision: makes products multiply in `precision`. With a 16-bit precision, their operands
// and results are stored in 16 bits, and so are the large tensors between them. All other
// arithmetic stays in float32.
Values lower_precision(const Values& outputs, const Target& target, Precision precision);

// Turns the 3x3 convolutions for which the target prefers it into transforms and smaller products.
Values use_winograd(const Values& outputs, const Target& target);

// Turns the input gradients for which the target prefers it into a matrix product and col2im.
Values use_col2im(const Values& outputs, const Target& target);

// Pads the operands of convolutions, so that every element that they read exists.
Values pad_convolutions(const Values& outputs);

}  // namespace anygpu
