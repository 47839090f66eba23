#pragma once

#include <compare>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "graph/op.h"

namespace anygpu {

// A handle to an immutable node of a graph. Values are ordered by age, so a node always comes after
// its inputs.
class Value {
 public:
  Value() = default;

  // Checks nothing. Front ends use the functions of primitives.h.
  Value(Op op, std::vector<Value> inputs, TensorType type);

  explicit operator bool() const { return node_ != nullptr; }

  const Op& op() const;
  const std::vector<Value>& inputs() const;
  const TensorType& type() const;
  uint64_t id() const;

  // What the front end was building when it made this node: a layer's name, say.
  const std::string& origin() const;

  const Value& input(size_t index) const { return inputs()[index]; }
  const Shape& shape() const { return type().shape; }
  DType dtype() const { return type().dtype; }
  int rank() const { return static_cast<int>(shape().size()); }
  int64_t size() const { return element_count(shape()); }
  int64_t extent(int axis) const { return shape()[canonical_axis(axis, shape())]; }

  // This node's op if it is a `Kind`, else null.
  template <typename Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op());
  }

  template <typename... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(op()) || ...);
  }

  // The one change that a node may undergo: it becomes an input that holds its result, which
  // frees the graph behind it. No other thread may be using the graph.
  void materialize(op::Input result) const;

  // How many handles refer to this node. Each node that reads it has one for every use.
  int64_t use_count() const { return node_.use_count(); }

  // Identity of nodes. Element-wise comparisons are in operators.h.
  bool operator==(const Value& other) const { return node_ == other.node_; }
  std::strong_ordering operator<=>(const Value& other) const { return id() <=> other.id(); }

 private:
  struct Node;
  std::shared_ptr<Node> node_;
};

// Names the origin of the nodes that this thread makes while it lives.
class OriginScope {
 public:
  explicit OriginScope(std::string origin);
  OriginScope(const OriginScope&) = delete;
  OriginScope& operator=(const OriginScope&) = delete;
  ~OriginScope();

  static const std::string& current();

 private:
  std::string outer_;
};

// Every node that `outputs` depend on, themselves included, oldest first. It leaves out the nodes
// that are given, and what lies only behind them.
std::vector<Value> topological_order(const std::vector<Value>& outputs,
                                     const std::function<bool(const Value&)>& is_given = {});

// One line per node. The step of a scan comes before its results, indented.
std::string describe_graph(const std::vector<Value>& outputs);

}  // namespace anygpu
