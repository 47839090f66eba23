#include "arrays/core/trace.h"

#include <algorithm>
#include <set>

#include "arrays/core/lock.h"
#include "arrays/core/runner.h"

namespace ag {
namespace {

thread_local const Trace* innermost = nullptr;
uint64_t scopes = 0;

}  // namespace

Trace::Trace(Kind kind)
    : outer_(innermost), strongest_(outer_ != nullptr ? std::max(kind, outer_->strongest_) : kind) {
  const Lock lock;
  scope_ = kind == Kind::gradient ? scope() : ++scopes;
  // Otherwise their work would become part of the trace.
  if (outer_ == nullptr) {
    for (const Runner& runner : Runner::all()) Runner::of(runner.info()).settle_pending();
  }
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

uint64_t Trace::scope() {
  return is_active() ? innermost->scope_ : 0;
}

Values captured_inputs(const Values& outputs, const Values& arguments) {
  const std::set<Value> given(arguments.begin(), arguments.end());
  Values captured = topological_order(outputs);
  std::erase_if(captured, [&](const Value& node) {
    return !node.is<anygpu::op::Input>() || given.contains(node);
  });
  return captured;
}

}  // namespace ag
