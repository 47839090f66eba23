#include "arrays/core/cell.h"

#include "anygpu/array.h"
#include "arrays/core/lock.h"
#include "support/error.h"

namespace ag {

Cell::Cell(Runner* runner, const Value& value, int depth, const Trace::Lifetime& trace)
    : runner_(runner), scope_(Trace::scope()) {
  hold(value, depth, trace);
}

Cell::~Cell() {
  if (runner_ == nullptr || is_forked_child()) return;
  const Lock lock(mutex());
  stop_following();
  let_go();
}

void Cell::assign(const Value& value, int depth, const Trace::Lifetime& trace) {
  if (Trace::scope() != 0 && Trace::scope() != scope_) {
    anygpu::fail<TypeError>(
        "a function that jit, vmap, scan, cond or while_loop traces cannot change an array from "
        "outside, since it is called only once. Return the new value instead");
  }
  stop_following();
  replace(value, depth, trace);
}

void Cell::follow(const std::shared_ptr<Cell>& follower, std::shared_ptr<Cell> source,
                  Derivation derivation) {
  source->followers_[follower.get()] = std::move(derivation);
  follower->source_ = std::move(source);
}

void Cell::replace(const Value& value, int depth, const Trace::Lifetime& trace) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): it may be part of the old one
  const Value kept = value;
  let_go();
  hold(kept, depth, trace);
  ++version_;
  for (const auto& [follower, derivation] : followers_)
    follower->replace(derivation(kept), depth + 1, trace);
}

void Cell::stop_following() {
  if (source_) std::exchange(source_, nullptr)->followers_.erase(this);
}

void Cell::materialize(std::vector<Cell*> cells) {
  const auto needs_nothing = [](const Cell* cell) {
    return cell->is_traced() || content_of<Stored>(cell->value_) != nullptr;
  };
  std::erase_if(cells, needs_nothing);
  if (cells.empty()) return;
  Values values;
  for (const Cell* cell : cells) values.push_back(cell->value_);
  const Values stored = cells[0]->runner_->evaluate(values);
  for (size_t i = 0; i < cells.size(); ++i) {
    Cell& cell = *cells[i];
    // Another thread may have assigned to it meanwhile.
    if (cell.value_ != values[i] || needs_nothing(&cell)) continue;
    cell.let_go();
    cell.value_ = stored[i];
    cell.was_traced_ = false;
  }
}

void Cell::hold(const Value& value, int depth, const Trace::Lifetime& trace) {
  namespace op = anygpu::op;
  value_ = value;
  depth_ = depth;
  trace_ = trace;
  was_traced_ = is_traced();
  // A fill, an iota or a broadcast costs less to compute again than to store.
  is_pending_ = !was_traced_ && !value.is<op::Input, op::Fill, op::Iota, op::Broadcast>();
  if (is_pending_) runner_->add_pending(value_);
}

void Cell::let_go() {
  if (std::exchange(is_pending_, false)) runner_->drop_pending(value_);
  value_ = {};
}

}  // namespace ag
