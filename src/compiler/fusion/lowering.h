// Lowers the nodes of a graph to straight-line code for one element.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "compiler/ir/kernel.h"
#include "graph/value.h"

namespace anygpu {

// The slots of the materialized nodes. All other nodes are inlined where they are used.
using SlotMap = std::map<Value, int>;

// Reduce and OverlapAdd are both reductions.
bool is_reduction(const Value& node);
Reduction reduction_of(const Value& node);
ReduceShape reduce_shape(const Value& node);

// The axes that one element of a reduction runs over.
Shape term_shape(const Value& node);

// Whether a kernel must be built around this node: a product, say, or a reduction that is too long
// to unroll.
bool is_anchor(const Value& node);

class BodyBuilder {
 public:
  explicit BodyBuilder(const SlotMap& slots) : slots_(slots) {}

  // Each returns the number of the instruction that holds the answer.

  // An element of `node`, or 0 where it would lie outside the node's shape or `bounds`.
  int padded_element(const Value& node, const Coordinates& at, const Bounds& bounds = {});

  // An element of `node`, whose axes of size 1 repeat.
  int broadcast_element(const Value& node, Coordinates at);

  // Element kElement of `node`.
  int own_element(const Value& node);

  // Computes element kElement of `node`. Later reads of the node, all of which must be of that same
  // element, get the answer without a load.
  int define(const Value& node);
  int define_as_result(const Value& anchor, int result);

  // Term kTerm of element kElement of a reduction.
  int term(const Value& reduction);

  Body finish(const std::vector<int>& results) const;

 private:
  friend class ElementRules;

  // The element is used only where `guards` hold. Elsewhere `at` may be out of range.
  int element(const Value& node, const Coordinates& at, const Bounds& guards);
  int compute(const Value& node, const Coordinates& at, const Bounds& guards);
  int element_or(int otherwise, const Value& node, const Coordinates& at, const Bounds& guards,
                 Bounds bounds);
  int term(const Value& reduction, const Coordinates& at, const Index& number,
           const Bounds& guards);
  int unrolled(const Value& reduction, const Coordinates& at, const Bounds& guards);
  bool is_zero_outside(int value, const Bounds& bounds) const;

  int literal(double value, DType dtype);
  int add(Instruction instruction);

  struct Element {
    Value node;
    Coordinates at;
    Bounds guards;
    int instruction;
  };

  const SlotMap& slots_;
  std::vector<Instruction> instructions_;
  std::unordered_multimap<uint64_t, int> by_hash_;       // the instructions
  std::unordered_multimap<uint64_t, Element> elements_;  // by hash, those that are computed
  std::map<Value, int> defined_;
  std::set<int> safe_loads_;       // those whose index is always within their tensor
  std::set<int> relies_on_zeros_;  // the values that stand for padding where their guards fail
};

AttentionShape attention_shape(const Value& node);

// Lowers the op::Attention nodes of one pass.
AttentionWork lower_attention(const Values& nodes, const SlotMap& slots);

// Lowers an op::TileTransform.
TransformWork lower_transform(const Value& node, const SlotMap& slots);

}  // namespace anygpu
