#include "arrays/core/graph_key.h"

#include <algorithm>
#include <bit>

#include "arrays/core/leaves.h"
#include "arrays/core/subgraph.h"
#include "graph/call.h"

namespace ag {
namespace {

namespace op = anygpu::op;

class KeyWriter {
 public:
  // The parameters of a step may be any nodes, and what lies behind them is not part of it.
  KeyWriter(std::string& key, const Values& nodes, const Values& parameters)
      : key_(key), nodes_(nodes), parameters_(parameters) {}

  void write_graph(const Values& outputs) {
    for (const Value& parameter : parameters_) write(parameter.type());
    write(nodes_.size());
    for (const Value& node : nodes_) {
      write(node.op().index(), node.type(), node.inputs(), content_of<HostScalar>(node) != nullptr);
      std::visit([this](const auto& kind) { write_op(kind); }, node.op());
    }
    write(outputs);
  }

 private:
  template <typename Kind>
  void write_op(const Kind& kind) {
    if constexpr (requires { kind.axis; }) write(kind.axis);
    if constexpr (requires { kind.axes; }) write(kind.axes);
    if constexpr (requires { kind.order; }) write(kind.order);
    if constexpr (requires { kind.op; }) write(kind.op);
    if constexpr (requires { kind.value; }) write(kind.value);
    if constexpr (requires { kind.padding; }) write(kind.padding);
    if constexpr (requires { kind.starts; }) write(kind.starts, kind.steps);
    if constexpr (requires { kind.windows; }) write(kind.windows);
    if constexpr (requires { kind.reduction; }) write(kind.reduction);
    if constexpr (requires { kind.groups; }) write(kind.kind, kind.groups);
  }

  void write_op(const op::Attention& part) {
    const auto& [scale, soft_cap, hidden_score, diagonal] = part.scoring;
    write(part.result, scale, soft_cap, hidden_score, diagonal.has_value(), diagonal.value_or(0));
  }

  void write_op(const op::Call& call) {
    const anygpu::Callee& callee = *call.callee;
    write(call.parameter, callee.name, callee.source, callee.items, callee.group);
    for (const auto& [role, type] : callee.parameters) write(role, type);
  }

  void write_op(const op::Check& check) {
    const auto& [start, end, index_type] = *check.message;
    write(start, end, index_type.value_or(anygpu::DType::boolean));
  }

  void write_op(const op::Inlined& call) { write(call.graph->key); }
  void write_op(const op::InlinedResult& result) { write(result.index); }

  void write_op(const op::Scan& result) {
    const anygpu::Loop& loop = *result.loop;
    write(loop.steps, loop.reverse, loop.guarded, loop.slice_count, result.stacked != nullptr);
    Values results = loop.next;
    results.push_back(loop.source_of(result));
    KeyWriter(key_, loop.nodes_for(results), loop.parameters).write_graph(results);
  }

  template <typename... Items>
  void write(const Items&... items) {
    (write_one(items), ...);
  }

  template <typename Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
  void write_one(Number number) {
    auto rest = static_cast<uint64_t>(number);
    for (; rest >= 0x80; rest >>= 7U) key_ += static_cast<char>(rest | 0x80U);
    key_ += static_cast<char>(rest);
  }

  template <typename Item>
  void write_one(const std::vector<Item>& items) {
    write(items.size());
    for (const Item& item : items) write(item);
  }

  void write_one(const std::string& text) {
    write(text.size());
    key_ += text;
  }

  void write_one(double number) { write(std::bit_cast<uint64_t>(number)); }
  void write_one(const op::Fill& fill) { write(fill.value); }
  void write_one(const anygpu::TensorType& type) { write(type.dtype, type.shape); }
  void write_one(const anygpu::Window& w) {
    write(w.size, w.stride, w.before, w.after, w.dilation);
  }

  // A node is written as its index among the nodes, or else among a loop's parameters.
  void write_one(const Value& node) {
    const auto place = std::ranges::lower_bound(nodes_, node);
    if (place != nodes_.end() && *place == node) return write(true, place - nodes_.begin());
    write(false, std::ranges::find(parameters_, node) - parameters_.begin(), node.type());
  }

  std::string& key_;
  const Values& nodes_;
  const Values& parameters_;
};

}  // namespace

std::string key_of(const Values& nodes, const Values& outputs, const Values& parameters) {
  std::string key;
  KeyWriter(key, nodes, parameters).write_graph(outputs);
  return key;
}

}  // namespace ag
