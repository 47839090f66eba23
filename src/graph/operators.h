// Element-wise arithmetic on values. A plain number takes the type of the other operand.
#pragma once

#include "graph/primitives.h"

namespace anygpu {

// A value or a plain number.
class Operand {
 public:
  Operand(Value value) : value_(std::move(value)) {}  // NOLINT(google-explicit-constructor)
  Operand(double number) : number_(number) {}         // NOLINT(google-explicit-constructor)

  Operand(std::integral auto number) : number_(static_cast<double>(number)) {}  // NOLINT

  Value beside(const Operand& other) const {
    if (value_) return value_;
    return full({}, number_, other.value_ ? other.value_.dtype() : DType::float32);
  }

 private:
  Value value_;
  double number_ = 0;
};

inline Value map(ScalarOp op, const Operand& a, const Operand& b) {
  return map(op, {a.beside(b), b.beside(a)});
}

// clang-format off
inline Value operator-(const Value& x) { return map(ScalarOp::negate, {x}); }
inline Value abs(const Value& x) { return map(ScalarOp::abs, {x}); }
inline Value sign(const Value& x) { return map(ScalarOp::sign, {x}); }
inline Value exp(const Value& x) { return map(ScalarOp::exp, {x}); }
inline Value log(const Value& x) { return map(ScalarOp::log, {x}); }
inline Value sqrt(const Value& x) { return map(ScalarOp::sqrt, {x}); }
inline Value rsqrt(const Value& x) { return map(ScalarOp::rsqrt, {x}); }
inline Value sin(const Value& x) { return map(ScalarOp::sin, {x}); }
inline Value cos(const Value& x) { return map(ScalarOp::cos, {x}); }
inline Value tanh(const Value& x) { return map(ScalarOp::tanh, {x}); }
inline Value sigmoid(const Value& x) { return map(ScalarOp::sigmoid, {x}); }
inline Value floor(const Value& x) { return map(ScalarOp::floor, {x}); }
inline Value log1p(const Value& x) { return map(ScalarOp::log1p, {x}); }
inline Value relu(const Value& x) { return map(ScalarOp::relu, {x}); }

inline Value operator+(const Operand& a, const Operand& b) { return map(ScalarOp::add, a, b); }
inline Value operator-(const Operand& a, const Operand& b) { return map(ScalarOp::subtract, a, b); }
inline Value operator*(const Operand& a, const Operand& b) { return map(ScalarOp::multiply, a, b); }
inline Value operator/(const Operand& a, const Operand& b) { return map(ScalarOp::divide, a, b); }
inline Value pow(const Value& a, const Operand& b) { return map(ScalarOp::power, a, b); }
inline Value maximum(const Operand& a, const Operand& b) { return map(ScalarOp::maximum, a, b); }
inline Value minimum(const Operand& a, const Operand& b) { return map(ScalarOp::minimum, a, b); }
inline Value less(const Operand& a, const Operand& b) { return map(ScalarOp::less, a, b); }
inline Value less_equal(const Operand& a, const Operand& b) { return map(ScalarOp::less_equal, a, b); }
inline Value equal(const Operand& a, const Operand& b) { return map(ScalarOp::equal, a, b); }
inline Value not_equal(const Operand& a, const Operand& b) { return map(ScalarOp::not_equal, a, b); }
inline Value logical_and(const Value& a, const Value& b) { return map(ScalarOp::bit_and, a, b); }
inline Value logical_or(const Value& a, const Value& b) { return map(ScalarOp::bit_or, a, b); }
inline Value logical_not(const Value& x) { return equal(x, 0); }
inline Value is_nan(const Value& x) { return not_equal(x, x); }
// clang-format on

inline Value where(const Value& condition, const Operand& yes, const Operand& no) {
  return map(ScalarOp::select, {condition, yes.beside(no), no.beside(yes)});
}

}  // namespace anygpu
