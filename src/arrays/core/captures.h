#pragma once

#include <map>

#include "arrays/core/cell.h"

namespace ag {

// The arrays that a function finds outside its arguments while jit traces it. Each gets an input of
// its own, so that later calls can run on what it holds then.
class Captures {
 public:
  // While a Scope is active, this thread's operations record older arrays in `captures`.
  class Scope : anygpu::NonCopyable {
   public:
    explicit Scope(Captures& captures);
    ~Scope();
  };

  // The node by which an operation uses the cell.
  static Value value_of(const std::shared_ptr<Cell>& cell);

  // Whether `node` stands for an array that may hold something else in a later call.
  static bool may_change(const Value& node);

  // The host has read `value`, so the trace is valid only while the arrays behind it stay the same.
  static void note_read(const Value& value);

  bool contains(const Cell& cell) const { return by_cell_.contains(&cell); }

  // Whether the trace treated an array as a constant, and that array has changed since.
  bool is_stale() const;

  // The cell that an input of the graph stands for, if any.
  Cell* cell_of(const Value& input) const;

  // After compiling: lets go of what the arrays held during the trace.
  void drop_values();

 private:
  struct Capture {
    std::shared_ptr<Cell> cell;
    uint64_t version;
    Value value;
    bool is_constant;
  };

  const Capture& capture(const std::shared_ptr<Cell>& cell);

  uint64_t scope_ = 0;
  std::map<const Cell*, Capture> by_cell_;
  std::map<Value, Capture*> by_input_;
};

}  // namespace ag
