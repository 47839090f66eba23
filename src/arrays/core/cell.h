#pragma once

#include "arrays/core/runner.h"
#include "arrays/core/trace.h"

namespace ag {

// The storage that an array shares with its views. It holds a node, which assignment replaces.
// Callers hold the runner's Lock; only the destructor takes it itself.
class Cell : anygpu::NonCopyable {
 public:
  // A cell without a runner is a plain number. While `trace` lasts, the value stays lazy.
  Cell(Runner* runner, const Value& value, int depth,
       const Trace::Lifetime& trace = Trace::lifetime());
  ~Cell();

  Runner* runner() const { return runner_; }
  std::mutex* mutex() const { return runner_ != nullptr ? runner_->mutex() : nullptr; }
  const Value& value() const { return value_; }

  // The Trace::scope() in which it was made.
  uint64_t scope() const { return scope_; }

  // Counts the assignments.
  uint64_t version() const { return version_; }

  // How many operations in a row are waiting to be computed.
  int depth() const { return value_.is<anygpu::op::Input>() ? 0 : depth_; }

  // Whether a gradient or a compiled function may still need its graph.
  bool is_traced() const { return !trace_.expired(); }
  const Trace::Lifetime& trace() const { return trace_; }

  // Whether it was made in a trace that has ended. Its node must stay lazy, as vjp may need it.
  bool has_left_its_trace() const { return was_traced_ && !is_traced(); }

  void assign(const Value& value, int depth, const Trace::Lifetime& trace);

  // For views that a View cannot describe, such as broadcasts. Each assignment to `source` updates
  // `follower` too, until something is assigned to the follower directly.
  using Derivation = std::function<Value(const Value&)>;
  static void follow(const std::shared_ptr<Cell>& follower, std::shared_ptr<Cell> source,
                     Derivation derivation);

  // Computes cells of one runner in one plan, so that each holds a stored leaf. Skips traced ones.
  static void materialize(std::vector<Cell*> cells);

 private:
  void replace(const Value& value, int depth, const Trace::Lifetime& trace);
  void stop_following();
  void hold(const Value& value, int depth, const Trace::Lifetime& trace);
  void let_go();

  Runner* runner_;
  uint64_t scope_;
  Value value_;
  uint64_t version_ = 0;
  std::shared_ptr<Cell> source_;
  std::map<Cell*, Derivation> followers_;
  int depth_ = 0;
  Trace::Lifetime trace_;
  bool was_traced_ = false;
  bool is_pending_ = false;
};

}  // namespace ag
