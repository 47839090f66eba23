#pragma once

#include <compare>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/op.h"
#include "support/non_copyable.h"

namespace anygpu {

// A handle to an immutable node of a graph. Values compare by age, which is a topological order: a
// node is always newer than its inputs.
class Value {
 public:
  Value() = default;

  // Checks nothing. Front ends use the functions of primitives.h.
  Value(Op op, Values inputs, TensorType type);

  explicit operator bool() const { return node_ != nullptr; }

  const Op& op() const { return node_->op; }
  const Values& inputs() const { return node_->inputs; }
  const TensorType& type() const { return node_->type; }
  uint64_t id() const { return node_->id; }

  // What the front end was building when it made this node: a layer's name, say.
  const std::string& origin() const { return node_->origin; }

  const Value& input(size_t index) const { return inputs()[index]; }
  const Shape& shape() const { return type().shape; }
  DType dtype() const { return type().dtype; }
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t size() const { return element_count(shape()); }
  int64_t extent(int axis) const { return shape()[canonical_axis(axis, shape())]; }

  // A new node with this one's op and type.
  Value with_inputs(Values inputs) const { return {op(), std::move(inputs), type()}; }

  // This node's op if it is a `Kind`, else null.
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op());
  }

  template <typename... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(op()) || ...);
  }

  // The only way in which a node can change: it becomes an input that holds its computed result,
  // which frees the graph behind it. No other thread may be using the graph.
  void materialize(op::Input result) const;

  // How many handles refer to this node, including one for each use as an input.
  int64_t use_count() const { return node_.use_count(); }

  // Identity of nodes. Element-wise comparisons are in operators.h.
  bool operator==(const Value& other) const { return node_ == other.node_; }
  std::strong_ordering operator<=>(const Value& other) const { return id() <=> other.id(); }

 private:
  struct Node : NonCopyable {
    Node(Op node_op, Values node_inputs, TensorType node_type);
    ~Node();

    Op op;
    Values inputs;
    TensorType type;
    uint64_t id;
    std::string origin;
  };

  std::shared_ptr<Node> node_;
};

// Sets the origin of the nodes that this thread makes, until the scope ends.
class OriginScope : NonCopyable {
 public:
  explicit OriginScope(std::string origin);
  ~OriginScope();

  static const std::string& current();

 private:
  std::string outer_;
};

// The outputs and every node that they depend on, oldest first. The search stops at nodes for which
// `is_given` is true, and leaves those out.
Values topological_order(const Values& outputs,
                         const std::function<bool(const Value&)>& is_given = {});

// One line per node. The step of a scan comes before its results, indented.
std::string describe_graph(const Values& outputs);

}  // namespace anygpu
