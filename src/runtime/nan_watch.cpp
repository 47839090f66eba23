#include "runtime/nan_watch.h"

#include <algorithm>
#include <limits>
#include <set>

#include "ops/arrays.h"
#include "runtime/checks.h"
#include "support/error.h"

namespace anygpu {
namespace {

constexpr size_t kFloatsPerResult = kTensorAlignment / sizeof(float);

// The other nodes only move numbers, and some would be huge if they were stored.
bool makes_numbers(const Value& node) {
  return node.is<op::Input, op::Fill, op::Map, op::Reduce, op::Product, op::OverlapAdd, op::Scan,
                 op::Call>();
}

// The worst element's Health, as a number.
Value worst_of(const Value& x) {
  const Value is_infinite = equal(abs(x), std::numeric_limits<double>::infinity());
  const Value each = where(not_equal(x, x), 2, where(is_infinite, 1, 0));
  return max(reshape(each, {x.size()}), {0});
}

}  // namespace

NanWatch::NanWatch(Device& device, const std::vector<Port>& ports, std::vector<Address> addresses,
                   Precision precision)
    : device_(device), precision_(precision), addresses_(std::move(addresses)) {
  std::vector<Value> outputs;
  for (const Port& port : ports) {
    inputs_.push_back({port.input, {}});
    if (port.output) outputs.push_back(port.output);
  }
  outputs_ = probe_for(outputs);
}

NanWatch::Probe NanWatch::probe_for(const std::vector<Value>& nodes) const {
  Probe probe;
  std::ranges::copy_if(nodes, std::back_inserter(probe.nodes),
                       [](const Value& node) { return is_float(node.dtype()) && node.size() > 0; });
  probe.results = device_.allocate(std::ssize(probe.nodes) * kTensorAlignment);
  std::vector<Port> ports = inputs_;
  std::vector<Address> addresses = addresses_;
  for (int64_t i = 0; i < std::ssize(probe.nodes); ++i) {
    ports.push_back({{}, worst_of(probe.nodes[i])});
    addresses.push_back({probe.results, i * kTensorAlignment});
  }
  probe.loaded = load_ports(device_, ports, std::move(addresses), precision_);
  return probe;
}

NanWatch::Findings NanWatch::run(const Probe& probe) const {
  probe.loaded.executable->run();
  std::vector<float> results(probe.nodes.size() * kFloatsPerResult);
  device_.read({probe.results, 0}, std::as_writable_bytes(std::span(results)));
  Findings findings;
  for (size_t i = 0; i < probe.nodes.size(); ++i) {
    findings[probe.nodes[i]] = static_cast<Health>(static_cast<int>(results[i * kFloatsPerResult]));
  }
  return findings;
}

void NanWatch::check() {
  std::vector<Value> spoilt;
  for (const auto& [output, health] : run(outputs_)) {
    if (health == Health::nan) spoilt.push_back(output);
  }
  if (spoilt.empty()) return;
  std::vector<Value> suspects = topological_order(spoilt);
  std::erase_if(suspects, [](const Value& node) { return !makes_numbers(node); });
  fail("{}", explain(spoilt, run(probe_for(suspects))));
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
std::string NanWatch::explain(const std::vector<Value>& spoilt, const Findings& findings) {
  std::set<Value> trail(spoilt.begin(), spoilt.end());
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
