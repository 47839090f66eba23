// The scalar operations, and reductions with them.
#include "backends/cpu/loops/common.h"
#include "graph/philox.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace anygpu::cpu::ANYGPU_INSTRUCTIONS {
namespace {

template <typename In, auto function>
constexpr Routine kUnary = apply<In, [](In a, In, int32_t) { return function(a); }>;

template <typename In, auto function>
constexpr Routine kBinary = apply<In, [](In a, In b, int32_t) { return function(a, b); }>;

template <typename T, auto function>
void apply_to_three(void* out, const void* const* in, int count, int32_t) {
  auto* __restrict results = static_cast<T*>(out);
  const auto* __restrict a = static_cast<const uint32_t*>(in[0]);
  const auto* __restrict b = static_cast<const T*>(in[1]);
  const auto* __restrict c = static_cast<const T*>(in[2]);
  for (int i = 0; i < count; ++i) results[i] = function(a[i], b[i], c[i]);
}

template <typename T>
constexpr Routine kSelect =
    apply_to_three<T, [](uint32_t condition, T yes, T no) { return condition != 0 ? yes : no; }>;

// The C library's function, from the table of scalar operations.
template <typename T>
void apply_host_function(void* out, const void* const* in, int count, int32_t op) {
  const auto function = row_of(static_cast<ScalarOp>(op)).host;
  for (int i = 0; i < count; ++i) {
    const ScalarArguments arguments = {static_cast<const T*>(in[0])[i],
                                       static_cast<const T*>(in[1])[i]};
    static_cast<T*>(out)[i] = static_cast<T>(function(arguments));
  }
}

template <typename T>
bool is_negative([[maybe_unused]] T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

// Arithmetic happens in Wrapping, where overflow is defined. Null for any other operation.
template <typename T, typename Wrapping>
Routine number_op(ScalarOp op) {
  using enum ScalarOp;
  using W = Wrapping;
  // clang-format off
  switch (op) {
    case negate: return kUnary<W, [](W x) { return -x; }>;
    case sign: return kUnary<T, [](T x) { return T(0 < x) - T(is_negative(x)); }>;
    case add: return kBinary<W, sum_of<W>>;
    case subtract: return kBinary<W, [](W a, W b) { return a - b; }>;
    case multiply: return kBinary<W, [](W a, W b) { return a * b; }>;
    case maximum: return kBinary<T, larger<T>>;
    case minimum: return kBinary<T, smaller<T>>;
    case less: return kBinary<T, [](T a, T b) { return int32_t{a < b}; }>;
    case less_equal: return kBinary<T, [](T a, T b) { return int32_t{a <= b}; }>;
    case equal: return kBinary<T, [](T a, T b) { return int32_t{a == b}; }>;
    case not_equal: return kBinary<T, [](T a, T b) { return int32_t{a != b}; }>;
    default: return nullptr;
  }
  // clang-format on
}

Routine float_op(ScalarOp op) {
  using enum ScalarOp;
  using T = float;
  if (const Routine routine = number_op<T, T>(op)) return routine;
  if (const Routine routine = vector_function(op)) return routine;
  // clang-format off
  switch (op) {
    case abs: return kUnary<T, [](T x) { return __builtin_fabsf(x); }>;
    case exp: return kUnary<T, exponential>;
    case sqrt: return kUnary<T, [](T x) { return __builtin_sqrtf(x); }>;
    case rsqrt: return kUnary<T, [](T x) { return 1 / __builtin_sqrtf(x); }>;
    case sigmoid: return kUnary<T, [](T x) { return 1 / (1 + exponential(-x)); }>;
    case relu: return kUnary<T, [](T x) { return x < 0 ? 0 : x; }>;
    case floor: return kUnary<T, [](T x) { return __builtin_floorf(x); }>;
    case divide: return kBinary<T, [](T a, T b) { return a / b; }>;
    case next_after: return kBinary<T, [](T a, T b) { return __builtin_nextafterf(a, b); }>;
    default: return apply_host_function<T>;
  }
  // clang-format on
}

Routine double_op(ScalarOp op) {
  using enum ScalarOp;
  using T = double;
  if (const Routine routine = number_op<T, T>(op)) return routine;
  // clang-format off
  switch (op) {
    case abs: return kUnary<T, [](T x) { return __builtin_fabs(x); }>;
    case sqrt: return kUnary<T, [](T x) { return __builtin_sqrt(x); }>;
    case relu: return kUnary<T, [](T x) { return x < 0 ? 0 : x; }>;
    case divide: return kBinary<T, [](T a, T b) { return a / b; }>;
    case next_after: return kBinary<T, [](T a, T b) { return __builtin_nextafter(a, b); }>;
    default: return apply_host_function<T>;
  }
  // clang-format on
}

template <typename W>
W power_of(W base, W exponent) {
  W result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

template <typename T>
bool is_minus_one(T x) {
  return is_negative(x) && x == T(-1);
}

template <typename T, typename W>
Routine integer_op(ScalarOp op) {
  using enum ScalarOp;
  constexpr W kBits = 8 * sizeof(W);
  // clang-format off
  switch (op) {
    case abs: return kUnary<T, [](T x) { return 0 < x ? W(x) : W(0) - W(x); }>;
    case power: return kBinary<W, power_of<W>>;
    case quotient: return kBinary<T, [](T a, T b) { return b == 0 ? 0 : is_minus_one(b) ? W(0) - W(a) : W(a / b); }>;
    case remainder: return kBinary<T, [](T a, T b) { return b == 0 || is_minus_one(b) ? 0 : a % b; }>;
    case bit_and: return kBinary<W, [](W a, W b) { return a & b; }>;
    case bit_or: return kBinary<W, [](W a, W b) { return a | b; }>;
    case bit_xor: return kBinary<W, [](W a, W b) { return a ^ b; }>;
    case shift_left: return kBinary<W, [](W a, W b) { return b < kBits ? (a << b) : 0; }>;
    case shift_right: return kBinary<T, [](T a, T b) { return W(b) < kBits ? (a >> b) : -T(is_negative(a)); }>;
    default: return number_op<T, W>(op);
  }
  // clang-format on
}

// A float outside the range of a small integer converts through int32, and wraps.
template <typename From, typename Small>
constexpr Routine kNarrowing =
    kUnary<From, [](From x) { return int32_t{static_cast<Small>(static_cast<int32_t>(x))}; }>;

template <typename From, typename To>
constexpr Routine kConversion = kUnary<From, [](From x) { return static_cast<To>(x); }>;

template <typename From>
Routine conversion(DType to) {
  // clang-format off
  switch (to) {
    case DType::boolean: return kUnary<From, [](From x) { return int32_t{x != 0}; }>;
    case DType::int8: return kNarrowing<From, int8_t>;
    case DType::int16: return kNarrowing<From, int16_t>;
    case DType::uint8: return kNarrowing<From, uint8_t>;
    case DType::uint16: return kNarrowing<From, uint16_t>;
    case DType::int32: return kConversion<From, int32_t>;
    case DType::int64: return kConversion<From, int64_t>;
    case DType::uint32: return kConversion<From, uint32_t>;
    case DType::uint64: return kConversion<From, uint64_t>;
    case DType::float16: return kUnary<From, [](From x) { return Float16::round(static_cast<float>(x)); }>;
    case DType::bfloat16: return kUnary<From, [](From x) { return Bfloat16::round(static_cast<float>(x)); }>;
    case DType::float64: return kConversion<From, double>;
    default: return kConversion<From, float>;
  }
  // clang-format on
}

// Calls choose(T, Wrapping) with the type that registers hold.
template <typename Choose>
auto for_register(DType dtype, Choose choose) {
  if (dtype == DType::float64) return choose(double(), double());
  if (is_float(dtype)) return choose(float(), float());
  if (dtype == DType::int64) return choose(int64_t(), uint64_t());
  if (dtype == DType::uint64) return choose(uint64_t(), uint64_t());
  if (dtype == DType::uint32) return choose(uint32_t(), uint32_t());
  return choose(int32_t(), uint32_t());
}

template <typename T, T (*join)(T, T)>
void fold(void* sums, const void* values, int rows, int width) {
  auto* __restrict into = static_cast<T*>(sums);
  const auto* __restrict row = static_cast<const T*>(values);
  if (width == 1 && rows >= 2 * kWidth) {
    T lanes[kWidth];
    for (int i = 0; i < kWidth; ++i) lanes[i] = row[i];
    for (row += kWidth, rows -= kWidth; rows >= kWidth; row += kWidth, rows -= kWidth) {
#pragma GCC unroll 1
      for (int i = 0; i < kWidth; ++i) lanes[i] = join(lanes[i], row[i]);
    }
    for (const T lane : lanes) *into = join(*into, lane);
  }
  for (; rows > 0; --rows, row += width) {
    for (int i = 0; i < width; ++i) into[i] = join(into[i], row[i]);
  }
}

template <typename T, typename Wrapping>
Routines::Fold fold_of(ScalarOp op) {
  if (op == ScalarOp::add) return fold<Wrapping, sum_of<Wrapping>>;
  return op == ScalarOp::maximum ? fold<T, larger<T>> : fold<T, smaller<T>>;
}

}  // namespace

Routine scalar_op(ScalarOp op, DType from, DType to) {
  if (op == ScalarOp::select) return size_of(to) == 8 ? kSelect<uint64_t> : kSelect<uint32_t>;
  if (op == ScalarOp::philox) {
    return apply_to_three<uint32_t,
                          [](uint32_t a, uint32_t b, uint32_t c) { return philox(a, b, c); }>;
  }
  return for_register(from, [&]<typename T, typename Wrapping>(T, Wrapping) {
    if (op == ScalarOp::cast) return conversion<T>(to);
    if constexpr (T(0.5) == 0) {
      return integer_op<T, Wrapping>(op);
    } else {
      return sizeof(T) == sizeof(float) ? float_op(op) : double_op(op);
    }
  });
}

Routines::Fold choose_fold(ScalarOp op, DType dtype) {
  return for_register(
      dtype, [&]<typename T, typename Wrapping>(T, Wrapping) { return fold_of<T, Wrapping>(op); });
}

}  // namespace anygpu::cpu::ANYGPU_INSTRUCTIONS
// NOLINTEND(modernize-avoid-c-arrays)
