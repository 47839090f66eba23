#include "arrays/core/trace.h"

#include <algorithm>
#include <atomic>
#include <set>

#include "arrays/core/leaves.h"
#include "autodiff/backward.h"

namespace ag {
namespace {

thread_local const Trace* innermost = nullptr;
thread_local int lazy_scopes = 0;
std::atomic<uint64_t> scopes = 0;

}  // namespace

Trace::Trace(Kind kind)
    : outer_(innermost), strongest_(outer_ != nullptr ? std::max(kind, outer_->strongest_) : kind) {
  scope_ = kind == Kind::gradient ? scope() : ++scopes;
  lifetime_ = outer_ != nullptr ? outer_->lifetime_ : std::make_shared<char>();
  innermost = this;
}

Trace::~Trace() {
  innermost = outer_;
}

bool Trace::is_active() {
  return innermost != nullptr;
}

bool Trace::is_within(Kind kind_or_later) {
  return is_active() && innermost->strongest_ >= kind_or_later;
}

Trace::Lifetime Trace::lifetime() {
  return is_active() ? innermost->lifetime_ : nullptr;
}

uint64_t Trace::scope() {
  return is_active() ? innermost->scope_ : 0;
}

bool Trace::is_differentiated(const Values& values, const Values& barriers) {
  Values sources;
  for (const Trace* trace = innermost; trace != nullptr; trace = trace->outer_) {
    sources.insert(sources.end(), trace->targets_.begin(), trace->targets_.end());
  }
  if (sources.empty()) return false;
  const Value oldest = std::ranges::min(sources);
  const std::set<Value> given(barriers.begin(), barriers.end());
  std::erase_if(sources, [&](const Value& target) { return given.contains(target); });
  const Values nodes = topological_order(
      values, [&](const Value& node) { return node < oldest || given.contains(node); });
  // While a loop is being traced, any of its carries and slices may depend on a target.
  std::ranges::copy_if(nodes, std::back_inserter(sources), [](const Value& node) {
    const auto* input = node.as<anygpu::op::Input>();
    return input != nullptr && !input->content && is_inexact(node.dtype());
  });
  const std::set<Value> dependents = dependents_of(sources, nodes);
  return std::ranges::any_of(values, [&](const Value& x) { return dependents.contains(x); });
}

LazyScope::LazyScope() {
  ++lazy_scopes;
}

LazyScope::~LazyScope() {
  --lazy_scopes;
}

bool LazyScope::is_active() {
  return lazy_scopes > 0;
}

}  // namespace ag
