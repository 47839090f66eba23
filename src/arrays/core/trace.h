#pragma once

#include <cstdint>
#include <vector>

#include "arrays/core/lock.h"
#include "graph/value.h"

namespace ag {

// While a Trace is active, its thread's arrays stay lazy, so grad and jit see the whole graph.
class Trace : anygpu::NonCopyable {
 public:
  enum class Kind : uint8_t {
    gradient,  // the arguments have values
    loop,      // the arguments are tracers, without values
    compiled,  // as in a loop, and plain numbers are constants in the kernels
  };

  explicit Trace(Kind kind);
  ~Trace();

  static bool is_active();
  static bool is_within(Kind kind_or_later);

  // Names the innermost trace whose arguments have no values; 0 if there is none. What was made
  // outside it must not change within it, since its function runs only once.
  static uint64_t scope();

  // Expires when this thread's outermost trace ends.
  using Lifetime = std::weak_ptr<const void>;
  static Lifetime lifetime();

  // Names an argument whose gradient this trace takes.
  void add_target(const anygpu::Value& target) { targets_.push_back(target); }

  // Whether the gradient of an active trace may flow through `values`, without passing `barriers`.
  static bool is_differentiated(const std::vector<anygpu::Value>& values,
                                const std::vector<anygpu::Value>& barriers = {});

 private:
  Lock unlocked_{nullptr};  // the traced function may take long, or wait for other threads
  std::vector<anygpu::Value> targets_;
  const Trace* outer_;
  std::shared_ptr<const void> lifetime_;
  Kind strongest_;
  uint64_t scope_;
};

// While one is active, its thread computes only the arrays that it reads or passes to eval(). It is
// for a front end that knows better places to end a graph than its length.
class LazyScope : anygpu::NonCopyable {
 public:
  LazyScope();
  ~LazyScope();

  static bool is_active();
};

}  // namespace ag
