#include "arrays/core/captures.h"

#include <algorithm>

#include "arrays/core/trace.h"

namespace ag {
namespace {

thread_local Captures* active = nullptr;

}  // namespace

Captures::Scope::Scope(Captures& captures) {
  captures.scope_ = Trace::scope();
  active = &captures;
}

Captures::Scope::~Scope() {
  active = nullptr;
}

Value Captures::value_of(const std::shared_ptr<Cell>& cell) {
  if (active != nullptr && cell->scope() < active->scope_) return active->capture(cell).value;
  return cell->has_left_its_trace() ? alias_of(cell->value()) : cell->value();
}

bool Captures::may_change(const Value& node) {
  return active != nullptr && active->by_input_.contains(node);
}

void Captures::note_read(const Value& value) {
  if (active == nullptr) return;
  for (const Value& node : anygpu::topological_order({value})) {
    const auto found = active->by_input_.find(node);
    if (found != active->by_input_.end()) found->second->is_constant = true;
  }
}

bool Captures::is_stale() const {
  return std::ranges::any_of(by_cell_, [](const auto& entry) {
    const Capture& capture = entry.second;
    return capture.is_constant && capture.version != capture.cell->version();
  });
}

Cell* Captures::cell_of(const Value& input) const {
  const auto found = by_input_.find(input);
  return found != by_input_.end() ? found->second->cell.get() : nullptr;
}

void Captures::drop_values() {
  by_input_.clear();
  for (auto& [cell, capture] : by_cell_) capture.value = {};
}

const Captures::Capture& Captures::capture(const std::shared_ptr<Cell>& cell) {
  if (const auto known = by_cell_.find(cell.get()); known != by_cell_.end()) return known->second;
  Value value = cell->value();
  // An array such as zeros() or arange() needs no memory, so it is a constant until it first
  // changes.
  const bool is_constant = !value.is<anygpu::op::Input>() && cell->version() == 0;
  if (!is_constant) {
    if (!value.is<anygpu::op::Input>()) value = cell->runner()->evaluate({value})[0];
    value = leaf(value.as<anygpu::op::Input>()->content, value.type());
  }
  Capture& added = by_cell_[cell.get()] = {cell, cell->version(), value, is_constant};
  if (!is_constant) by_input_[value] = &added;
  return added;
}

}  // namespace ag
