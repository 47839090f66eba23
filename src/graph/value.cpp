#include "graph/value.h"

#include <algorithm>
#include <atomic>
#include <queue>
#include <utility>

#include <fmt/core.h>

#include "graph/scan.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu {
namespace {

std::atomic<uint64_t> next_id = 0;
thread_local std::string current_origin;

class GraphPrinter {
 public:
  void print(const Values& nodes, const std::string& indent) {
    auto unprinted = step_results(nodes);
    for (const Value& node : nodes) {
      const auto* result = node.as<op::Scan>();
      if (auto step = unprinted.extract(result != nullptr ? result->loop.get() : nullptr)) {
        print_step(*step.key(), step.mapped(), indent + "    ");
      }
      const std::string arguments = arguments_of(node);
      text +=
          fmt::format("{}{} = {}({}) : {}{}{}\n", indent, name(node), name_of(node.op()), arguments,
                      to_string(node.type()), node.origin().empty() ? "" : "  # ", node.origin());
    }
  }

  std::string text;

 private:
  void print_step(const Loop& loop, const Values& results, const std::string& indent) {
    text += fmt::format("{}{} steps{} of ({}):\n", indent, loop.steps,
                        loop.reverse ? " in reverse" : "", names(loop.parameters));
    print(loop.nodes_for(results), indent);
    text += fmt::format("{}carry ({})\n", indent, names(loop.next));
  }

  std::string arguments_of(const Value& node) {
    if (const auto* input = node.as<op::Input>()) return printable(input->name);
    if (const auto* fill = node.as<op::Fill>()) return fmt::format("{}", fill->value);
    const auto* result = node.as<op::Scan>();
    if (result == nullptr) return names(node.inputs());
    const std::string source = name(result->loop->source_of(*result));
    return fmt::format("{} {}; {}", result->stacked ? "every" : "last", source,
                       names(node.inputs()));
  }

  std::string name(const Value& node) {
    return fmt::format("%{}", numbers_.emplace(node, numbers_.size()).first->second);
  }

  std::string names(const Values& nodes) {
    return join(map_to_vector(nodes, [&](const Value& node) { return name(node); }), ", ");
  }

  std::map<Value, size_t> numbers_;
};

}  // namespace

Value::Node::Node(Op node_op, Values node_inputs, TensorType node_type)
    : op(std::move(node_op)),
      inputs(std::move(node_inputs)),
      type(std::move(node_type)),
      id(next_id++),
      origin(current_origin) {}

// Frees a long chain of nodes in a loop, because recursion would overflow the stack.
Value::Node::~Node() {
  Values pending = std::move(inputs);
  while (!pending.empty()) {
    const Value last = std::move(pending.back());
    pending.pop_back();
    if (last.node_.use_count() > 1) continue;
    for (Value& input : std::exchange(last.node_->inputs, {})) {
      pending.push_back(std::move(input));
    }
  }
}

Value::Value(Op op, Values inputs, TensorType type) {
  element_count(type.shape);  // refuses a shape that no device could index
  node_ = std::make_shared<Node>(std::move(op), std::move(inputs), std::move(type));
}

void Value::materialize(op::Input result) const {
  node_->op = std::move(result);
  node_->inputs.clear();
}

OriginScope::OriginScope(std::string origin)
    : outer_(std::exchange(current_origin, std::move(origin))) {}

OriginScope::~OriginScope() {
  current_origin = std::move(outer_);
}

const std::string& OriginScope::current() {
  return current_origin;
}

Values topological_order(const Values& outputs, const std::function<bool(const Value&)>& is_given) {
  // Nodes leave the queue newest first. All users of a node leave before it, so its duplicates are
  // adjacent by then.
  std::priority_queue<std::pair<uint64_t, const Value*>> pending;
  for (const Value& output : outputs) pending.emplace(output.id(), &output);
  Values nodes;
  while (!pending.empty()) {
    const auto [id, node] = pending.top();
    while (!pending.empty() && pending.top().first == id) pending.pop();
    if (is_given && is_given(*node)) continue;
    nodes.push_back(*node);
    for (const Value& input : node->inputs()) pending.emplace(input.id(), &input);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

std::string describe_graph(const Values& outputs) {
  GraphPrinter printer;
  printer.print(topological_order(outputs), "");
  return printer.text;
}

}  // namespace anygpu
