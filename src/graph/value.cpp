#include "graph/value.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>
#include <utility>

#include <fmt/core.h>

#include "support/text.h"

namespace anygpu {
namespace {

std::atomic<uint64_t> next_id = 0;
thread_local std::string current_origin;

}  // namespace

struct Value::Node {
  Node(Op node_op, std::vector<Value> node_inputs, TensorType node_type)
      : op(std::move(node_op)), inputs(std::move(node_inputs)), type(std::move(node_type)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // Takes a long chain apart in a loop, where recursion would overflow the stack.
  ~Node() {
    std::vector<Value> pending = std::move(inputs);
    while (!pending.empty()) {
      const Value last = std::move(pending.back());
      pending.pop_back();
      if (last.node_.use_count() > 1) continue;
      for (Value& input : std::exchange(last.node_->inputs, {})) {
        pending.push_back(std::move(input));
      }
    }
  }

  Op op;
  std::vector<Value> inputs;
  TensorType type;
  uint64_t id = next_id++;
  std::string origin = current_origin;
};

Value::Value(Op op, std::vector<Value> inputs, TensorType type) {
  element_count(type.shape);  // refuses a shape that no device could index
  node_ = std::make_shared<Node>(std::move(op), std::move(inputs), std::move(type));
}

const Op& Value::op() const {
  return node_->op;
}

const std::vector<Value>& Value::inputs() const {
  return node_->inputs;
}

const TensorType& Value::type() const {
  return node_->type;
}

uint64_t Value::id() const {
  return node_->id;
}

const std::string& Value::origin() const {
  return node_->origin;
}

OriginScope::OriginScope(std::string origin)
    : outer_(std::exchange(current_origin, std::move(origin))) {}

OriginScope::~OriginScope() {
  current_origin = std::move(outer_);
}

std::vector<Value> topological_order(const std::vector<Value>& outputs) {
  std::vector<Value> nodes;
  std::unordered_set<uint64_t> seen;
  std::vector<Value> pending = outputs;
  while (!pending.empty()) {
    const Value node = std::move(pending.back());
    pending.pop_back();
    if (!seen.insert(node.id()).second) continue;
    nodes.push_back(node);
    pending.insert(pending.end(), node.inputs().begin(), node.inputs().end());
  }
  std::sort(nodes.begin(), nodes.end());
  return nodes;
}

std::string describe_graph(const std::vector<Value>& outputs) {
  std::map<Value, std::string> names;
  std::string text;
  for (const Value& node : topological_order(outputs)) {
    std::vector<std::string> arguments;
    for (const Value& input : node.inputs()) arguments.push_back(names.at(input));
    if (const auto* input = node.as<op::Input>()) arguments.push_back(input->name);
    if (const auto* fill = node.as<op::Fill>()) arguments.push_back(fmt::format("{}", fill->value));
    const std::string name = fmt::format("%{}", names.size());
    text += fmt::format("{} = {}({}) : {}{}{}\n", name, name_of(node.op()), join(arguments, ", "),
                        to_string(node.type()), node.origin().empty() ? "" : "  # ", node.origin());
    names[node] = name;
  }
  return text;
}

}  // namespace anygpu
