// Between arrays and the values of the engine.
#pragma once

#include <functional>

#include "anygpu/array.h"
#include "arrays/core/cell.h"
#include "arrays/core/lock.h"
#include "arrays/core/scalars.h"
#include "arrays/core/view.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace ag {

using anygpu::fail;
using anygpu::ScalarOp;

struct Array::State {
  std::shared_ptr<Cell> cell;
  std::optional<View> view;
  anygpu::TensorType type;
  bool is_weak = false;  // it takes the type of the array beside it
};

struct Internals {
  using State = Array::State;

  static const State& of(const Array& x) { return *x.state_; }
  static Array array(State state) { return Array(std::make_shared<const State>(std::move(state))); }
  static Runner& runner(const Device& device) { return *device.runner_; }
  static Device device(Runner& runner) { return Device(&runner); }
};

// The value of a plain number, and nothing for any other array.
std::optional<Number> number_of(const Array& x);

// That of the first which is no plain number.
Where device_among(const Arrays& arrays);

View view_of(const Array& x);
Array viewed(const Array& x, const View& view);

// That of `device`, else that of the arrays, else the default one. Fails if they differ.
Runner& runner_of(const Arrays& arrays, const Where& device = {});

// One function of arrays. It checks that they are on one device, and holds that device's Lock.
class Operation {
 public:
  explicit Operation(const Arrays& operands, const Where& device = {});

  Runner& runner() const { return *runner_; }

  // Without a dtype a plain number becomes a bool, an int64 or a float32.
  Value value(const Array& x, std::optional<DType> dtype = {});
  Values values(const Arrays& arrays, std::optional<DType> dtype = {});

  // Computed when it is needed, or when the graph behind it has grown long.
  Array result(const Value& value);
  Arrays results(const Values& values);

  // Computed now and together, unless they are being traced or a LazyScope is active.
  Arrays finished(const Values& values);

  void assign(const Array& target, const Value& value);

  // The same without computing anything, however long the target's graph has grown.
  void assign_lazily(const Array& target, const Value& value);

  // Puts `values` at the row-major `indices` of the target, as a scatter does.
  void assign_at(const Array& target, const Value& indices, const Value& values);

  // Waits for an int32 scalar.
  int32_t read(const Value& value);

 private:
  void check(DType dtype) const;
  void limit_depth(Cell& cell);

  Runner* runner_;
  Lock lock_;
  int depth_ = 1;
  // This thread's, or else that of an operand which another thread is tracing.
  Trace::Lifetime trace_ = Trace::lifetime();
};

// Carries out an assignment to a part of a large array now, together with the pending work that
// reads the old content. Nothing then needs that, and the assignment costs only what it writes.
void finish_assignment(const Array& target);

// A whole operation with one result. With `dtype`, the operands are converted to that.
Array apply(const Arrays& operands, const std::function<Value(const Values&)>& function,
            std::optional<DType> dtype = {});

// A function of `x` that goes on showing what is assigned to `x`, as a read-only view does in
// NumPy.
Array derived_view(const Array& x, const Cell::Derivation& function);

// The bytes of `x` as a vector of another type. It computes `x`, so that cannot be a tracer.
Array reinterpreted(const Array& x, DType dtype);

// Whether a gradient that is being taken would flow through `x`.
bool is_differentiated(const Array& x);

// For a `use` that takes the value and not the graph, such as "converting it to NumPy".
void refuse_if_differentiated(const Array& x, std::string_view use);

// The same type if it is a float or complex, else float32.
DType inexact(DType dtype);

// The type in which sums of these floats are taken.
DType at_least_float32(DType dtype);

// For a function of floats that rounds only its result to 16 bits.
Array apply_to_floats(const Arrays& operands, const std::function<Value(const Values&)>& function);

// Up to here float32 holds every integer.
constexpr double kLargestFloat32Integer = 0x1p24;

// For a function of floats that rounding a wide integer would spoil, such as a difference or a
// comparison. It computes in float64 where that may happen, and rounds only the result.
Array apply_exactly(const Arrays& operands, const std::function<Value(const Values&)>& function);

// From 0 up, and all by default. Fails for an axis that does not exist, or one that is named twice.
anygpu::Axes axes_of(const Axes& axes, int rank);
int axis_of(int axis, int rank);

void require_matrices(std::string_view function, const Array& x);

// As the engine's constants are.
inline double as_double(int64_t number) {
  return static_cast<double>(number);
}

}  // namespace ag
