#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "graph/types.h"

namespace anygpu {

class Value;

enum class ScalarOp : uint8_t {
  cast,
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
  logical_and,
  shift_right,
  select,
  philox,
};

// The types that an operation takes and gives.
enum class Signature : uint8_t {
  conversion,  // any type to any type
  floats,      // floats of one type, to that type
  numbers,     // floats or integers of one type, to that type
  comparison,  // one type, to bool
  logic,       // bools, to bool
  bits,        // uint32, to uint32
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
  bool costly;                    // many times the work of an addition
  std::string_view float_text;    // in C, with {0}, {1} and {2} for the arguments
  std::string_view integer_text;  // the same for integers, where that differs
  double (*host)(const ScalarArguments&);
  Value (*derivative)(const ChainRule&);  // null where no gradient flows
};

const ScalarOpRow& row_of(ScalarOp op);

}  // namespace anygpu
