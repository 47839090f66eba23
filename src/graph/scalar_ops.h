#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "graph/types.h"

namespace anygpu {

class Value;

enum class ScalarOp : uint8_t {
  cast,
  bitcast,
  negate,
  abs,
  sign,
  exp,
  log,
  sqrt,
  rsqrt,
  sin,
  cos,
  tanh,
  sigmoid,
  relu,
  add,
  subtract,
  multiply,
  divide,
  power,
  maximum,
  minimum,
  less,
  less_equal,
  equal,
  not_equal,
  floor,
  round,
  expm1,
  log1p,
  log2,
  log10,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  asinh,
  acosh,
  atanh,
  erf,
  erfc,
  atan2,
  hypot,
  copysign,
  next_after,
  quotient,
  remainder,
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,
  select,
  philox,
};

// The types of an operation's arguments and result.
enum class Signature : uint8_t {
  conversion,  // any type to any type
  floats,      // floats of one type, to that type
  numbers,     // floats or integers of one type, to that type
  comparison,  // one type, to bool
  integers,    // integers of one type, to that type
  logic,       // bools or integers of one type, to that type
  words,       // uint32, to uint32
  selection,   // a bool and two of one type, to that type
};

// What a derivative is built from: the gradient of the result, the result, and the arguments.
struct ChainRule {
  const Value& gradient;
  const Value& result;
  const std::vector<Value>& arguments;
  int wanted;  // the argument whose gradient is asked for
};

using ScalarArguments = std::array<double, 3>;

struct ScalarOpRow {
  ScalarOp op;
  std::string_view name;
  int arity;
  Signature signature;
  bool costly;                             // many times the work of an addition
  double (*host)(const ScalarArguments&);  // null where the result depends on the type
  Value (*derivative)(const ChainRule&);   // null where no gradient flows
};

const ScalarOpRow& row_of(ScalarOp op);

}  // namespace anygpu
