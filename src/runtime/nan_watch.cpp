#include "runtime/nan_watch.h"

#include <algorithm>
#include <limits>
#include <set>

#include "ops/arrays.h"
#include "runtime/tensor.h"
#include "support/error.h"

namespace anygpu {
namespace {

constexpr size_t kFloatsPerResult = kTensorAlignment / sizeof(float);

// The other nodes only move numbers, and some would be huge if they were stored.
bool makes_numbers(const Value& node) {
  return node.is<op::Input, op::Fill, op::Map, op::Reduce, op::Product, op::Attention,
                 op::OverlapAdd, op::Scan, op::Call>();
}

// 0 if all elements are finite, 1 if some are infinite, and 2 if some are NaN, as in Health.
Value worst_of(const Value& x) {
  const Value is_infinite = equal(abs(x), std::numeric_limits<double>::infinity());
  const Value each = where(not_equal(x, x), 2, where(is_infinite, 1, 0));
  return max(reshape(each, {x.size()}), {0});
}

}  // namespace

NanWatch::NanWatch(Device& device, const std::vector<Port>& ports, Precision precision)
    : device_(device), precision_(precision), outputs_(outputs_of(ports)) {
  for (const Port& port : ports) inputs_.push_back({port.input, {}});
}

void NanWatch::load(const std::vector<Address>& layout) {
  layout_ = layout;
  layout_.resize(inputs_.size());
  output_probe_ = probe_for(outputs_);
}

NanWatch::Probe NanWatch::probe_for(const std::vector<Value>& nodes) const {
  Probe probe;
  std::ranges::copy_if(nodes, std::back_inserter(probe.nodes), [](const Value& node) {
    return is_inexact(node.dtype()) && node.size() > 0;
  });
  probe.results = device_.allocate(std::ssize(probe.nodes) * kTensorAlignment);
  std::vector<Port> ports = inputs_;
  std::vector<Address> layout = layout_;
  for (int64_t i = 0; i < std::ssize(probe.nodes); ++i) {
    ports.push_back({{}, worst_of(probe.nodes[i])});
    layout.push_back({probe.results, i * kTensorAlignment});
  }
  probe.graph = std::make_unique<CompiledGraph>(device_, ports, precision_, Author::internal);
  probe.graph->load(layout);
  return probe;
}

NanWatch::Findings NanWatch::run(const Probe& probe,
                                 std::span<const std::shared_ptr<Buffer>> ports) const {
  Buffers buffers(ports.begin(), ports.end());
  buffers.insert(buffers.end(), probe.nodes.size(), probe.results);
  for (const int64_t bytes : probe.graph->slab_bytes()) buffers.push_back(device_.allocate(bytes));
  probe.graph->bind(std::move(buffers));
  probe.graph->run();
  std::vector<float> results(probe.nodes.size() * kFloatsPerResult);
  device_.read({probe.results, 0}, std::as_writable_bytes(std::span(results)));
  probe.graph->unbind();
  Findings findings;
  for (size_t i = 0; i < probe.nodes.size(); ++i) {
    findings[probe.nodes[i]] = static_cast<Health>(static_cast<int>(results[i * kFloatsPerResult]));
  }
  return findings;
}

void NanWatch::check(std::span<const std::shared_ptr<Buffer>> ports) {
  std::vector<Value> with_nan;
  for (const auto& [output, health] : run(output_probe_, ports)) {
    if (health == Health::nan) with_nan.push_back(output);
  }
  if (with_nan.empty()) return;
  std::vector<Value> suspects = topological_order(with_nan);
  std::erase_if(suspects, [](const Value& node) { return !makes_numbers(node); });
  fail("{}", explain(with_nan, run(probe_for(suspects), ports)));
}

NanWatch::Health NanWatch::health_of(const Value& node, const Findings& findings) {
  if (const auto found = findings.find(node); found != findings.end()) return found->second;
  if (makes_numbers(node)) return Health::finite;  // integers
  if (node.is<op::CustomGradient, op::Check>()) return health_of(node.input(0), findings);
  Health worst = Health::finite;
  for (const Value& input : node.inputs()) worst = std::max(worst, health_of(input, findings));
  return worst;
}

// Follows the NaNs back from the results, so that one which was masked out is not blamed.
std::string NanWatch::explain(const std::vector<Value>& with_nan, const Findings& findings) {
  std::set<Value> trail(with_nan.begin(), with_nan.end());
  for (auto node = trail.rbegin(); node != trail.rend(); ++node) {
    for (const Value& input : node->inputs()) {
      if (health_of(input, findings) == Health::nan) trail.insert(input);
    }
  }
  const Value& first = *trail.begin();
  if (first.is<op::Input>()) {
    return fmt::format("the first NaN is in the input {}", describe_input(first));
  }
  const bool has_infinity = std::ranges::any_of(first.inputs(), [&](const Value& input) {
    return health_of(input, findings) == Health::infinite;
  });
  return fmt::format("the first NaN comes from {} ({}){}, {}", name_of(first.op()),
                     to_string(first.type()),
                     first.origin().empty() ? "" : fmt::format(" of layer \"{}\"", first.origin()),
                     has_infinity ? "which was given an infinity. Try a lower learning rate"
                                  : "which was given finite numbers");
}

}  // namespace anygpu
