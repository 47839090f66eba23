#pragma once

#include "arrays/core/runner.h"

namespace ag {

// What an array and its views share: a value, which assignment replaces. All but destroying one
// needs the Lock.
class Cell {
 public:
  // Without a runner it is a plain number.
  Cell(Runner* runner, const Value& value, int depth);
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;
  ~Cell();

  Runner* runner() const { return runner_; }
  const Value& value() const { return value_; }

  // How many operations in a row are waiting to be computed.
  int depth() const { return value_.is<anygpu::op::Input>() ? 0 : depth_; }

  // Whether a gradient or a compiled function may still need its graph.
  bool is_traced() const;

  // Whether it was made in a trace that has ended. Its node must not settle, as vjp may need it
  // yet.
  bool has_left_its_trace() const;

  void assign(const Value& value, int depth);

  // Takes the leaf that its value has been computed to.
  void adopt(const Value& stored);

 private:
  void hold(const Value& value, int depth);
  void let_go();

  Runner* runner_;
  uint64_t scope_;
  Value value_;
  int depth_ = 0;
  bool was_traced_ = false;
  bool is_pending_ = false;
};

}  // namespace ag
