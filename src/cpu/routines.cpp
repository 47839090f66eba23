// This file is built once per instruction set, and must call no inline function from a header: the
// linker would keep a single copy of it, perhaps one with instructions that the processor lacks.
#include "cpu/routines.h"

#include "graph/philox.h"

#ifndef ANYGPU_ROUTINES
#define ANYGPU_ROUTINES baseline_routines
#endif

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace anygpu::cpu {
namespace {

#if defined(__AVX512F__)
constexpr const char* kName = "avx512";
constexpr int kWidth = 16;
constexpr int kRegisters = 32;
#elif defined(__AVX2__)
constexpr const char* kName = "avx2";
constexpr int kWidth = 8;
constexpr int kRegisters = 16;
#elif defined(__aarch64__)
constexpr const char* kName = "neon";
constexpr int kWidth = 4;
constexpr int kRegisters = 32;
#else
constexpr const char* kName = "sse2";
constexpr int kWidth = 4;
constexpr int kRegisters = 16;
#endif

using Floats = float __attribute__((vector_size(kWidth * 4), aligned(4), may_alias));
using Words = uint32_t __attribute__((vector_size(kWidth * 4), aligned(4), may_alias));
using Word = uint32_t __attribute__((may_alias));

template <typename In, auto function>
void apply(void* out, const void* const* in, int count, int32_t constant) {
  auto* __restrict results = static_cast<decltype(function(In(), In(), 0))*>(out);
  const auto* __restrict a = static_cast<const In*>(in[0]);
  const auto* __restrict b = static_cast<const In*>(in[1]);
  for (int i = 0; i < count; ++i) results[i] = function(a[i], b[i], constant);
}

template <typename In, auto function>
constexpr Routine kUnary = apply<In, [](In a, In, int32_t) { return function(a); }>;

template <typename In, auto function>
constexpr Routine kBinary = apply<In, [](In a, In b, int32_t) { return function(a, b); }>;

template <auto function>
void apply_to_three(void* out, const void* const* in, int count, int32_t) {
  auto* __restrict results = static_cast<uint32_t*>(out);
  const auto* __restrict a = static_cast<const uint32_t*>(in[0]);
  const auto* __restrict b = static_cast<const uint32_t*>(in[1]);
  const auto* __restrict c = static_cast<const uint32_t*>(in[2]);
  for (int i = 0; i < count; ++i) results[i] = function(a[i], b[i], c[i]);
}

uint32_t select(uint32_t condition, uint32_t yes, uint32_t no) {
  return condition != 0 ? yes : no;
}

template <typename T>
T sum_of(T a, T b) {
  return a + b;
}

// NOLINTBEGIN(misc-redundant-expression): a != a finds a NaN
template <typename T>
T larger(T a, T b) {
  return (a > b) | (a != a) ? a : b;
}

template <typename T>
T smaller(T a, T b) {
  return (a < b) | (a != a) ? a : b;
}
// NOLINTEND(misc-redundant-expression)

uint32_t as_bits(float x) {
  return __builtin_bit_cast(uint32_t, x);
}

float as_float(uint32_t bits) {
  return __builtin_bit_cast(float, bits);
}

// Unlike the C library's, this one vectorises. It is within two units in the last place.
float exponential(float x) {
  const float bounded = smaller(larger(x, -104.0F), 89.0F);
  const float shifted = bounded * 1.44269504F + 0x1.8p23F;  // rounds into the low bits
  const float whole = shifted - 0x1.8p23F;
  const float r = bounded - whole * 0.693359375F + whole * 2.12194440e-4F;
  const float tail = 1 / 24.0F + r * (1 / 120.0F + r * (1 / 720.0F + r * (1 / 5040.0F)));
  const float power = 1 + r * (1 + r * (0.5F + r * (1 / 6.0F + r * tail)));
  // Two factors, since the whole power of two may lie outside the normal floats.
  const uint32_t biased = as_bits(shifted) - 0x4B400000U + 254;
  return power * as_float((biased / 2) << 23U) * as_float((biased - biased / 2) << 23U);
}

// How each type lies in memory. These are free of branches, so that they vectorise.
template <typename Element>
struct Unchanged {
  using Stored = Element;
  static uint32_t widen(uint32_t stored) { return stored; }
  static Stored narrow(uint32_t word) { return static_cast<Stored>(word); }
};

constexpr uint32_t kSignBit = 0x80000000U;
constexpr uint32_t kExponentBits = 0x7F800000U;
constexpr uint32_t kQuietBit = 0x00400000U;

struct Bfloat16 {
  using Stored = uint16_t;
  static uint32_t widen(uint32_t stored) { return stored << 16U; }
  static Stored narrow(uint32_t word) { return static_cast<Stored>(word >> 16U); }

  static float round(float x) {
    const uint32_t bits = as_bits(x);
    const uint32_t nearest = bits + 0x7FFFU + ((bits >> 16U) & 1U);
    return as_float(((bits & ~kSignBit) > kExponentBits ? bits | kQuietBit : nearest) & ~0xFFFFU);
  }
};

struct Float16 {
  using Stored = uint16_t;
  static constexpr uint32_t kLostDigits = 13;
  static constexpr uint32_t kExponentGap = (127U - 15U) << 23U;
  static constexpr float kLeastNormal = 0x1p-14F;
  static constexpr float kLeast = 0x1p-24F;
  static constexpr float kTooLarge = 0x1p16F;

  static uint32_t widen(uint32_t stored) {
    const uint32_t size = stored & 0x7FFFU;
    const uint32_t subnormal = as_bits(static_cast<float>(static_cast<int32_t>(size)) * kLeast);
    const uint32_t normal = (size << kLostDigits) + (size < 0x7C00U ? 1 : 2) * kExponentGap;
    return (size < 0x400U ? subnormal : normal) | ((stored ^ size) << 16U);
  }

  static Stored narrow(uint32_t word) {
    const uint32_t bits = word & ~kSignBit;
    const float size = as_float(bits);
    const uint32_t subnormal = as_bits(size + 0x1p23F * kLeast) & 0x3FFU;
    const uint32_t normal = (bits - (size < kTooLarge ? 1 : 2) * kExponentGap) >> kLostDigits;
    return static_cast<Stored>((size < kLeastNormal ? subnormal : normal) | ((word ^ bits) >> 16U));
  }

  // A sum with a large enough power of two has no room for the digits that are to go.
  static float round(float x) {
    const float size = __builtin_fabsf(x);
    const float power =
        smaller(larger(as_float(as_bits(x) & kExponentBits), kLeastNormal), kTooLarge);
    const float large = as_float(as_bits(power) + (kLostDigits << 23U));
    const float nearest = size + large - large;
    return __builtin_copysignf(nearest >= kTooLarge ? __builtin_inff() : nearest, x);
  }
};

Routine float_op(ScalarOp op) {
  using enum ScalarOp;
  // clang-format off
  switch (op) {
    case abs: return kUnary<float, [](float x) { return __builtin_fabsf(x); }>;
    case exp: return kUnary<float, exponential>;
    case log: return kUnary<float, [](float x) { return __builtin_logf(x); }>;
    case sqrt: return kUnary<float, [](float x) { return __builtin_sqrtf(x); }>;
    case rsqrt: return kUnary<float, [](float x) { return 1 / __builtin_sqrtf(x); }>;
    case sin: return kUnary<float, [](float x) { return __builtin_sinf(x); }>;
    case cos: return kUnary<float, [](float x) { return __builtin_cosf(x); }>;
    case tanh: return kUnary<float, [](float x) { return __builtin_tanhf(x); }>;
    case sigmoid: return kUnary<float, [](float x) { return 1 / (1 + exponential(-x)); }>;
    case relu: return kUnary<float, [](float x) { return x < 0 ? 0 : x; }>;
    case divide: return kBinary<float, [](float a, float b) { return a / b; }>;
    case power: return kBinary<float, [](float a, float b) { return __builtin_powf(a, b); }>;
    default: return nullptr;
  }
  // clang-format on
}

// Arithmetic happens in Wrapping, where overflow is defined.
template <typename T, typename Wrapping>
Routine number_op(ScalarOp op) {
  using enum ScalarOp;
  using W = Wrapping;
  // clang-format off
  switch (op) {
    case negate: return kUnary<W, [](W x) { return -x; }>;
    case abs: return kUnary<T, [](T x) { return 0 < x ? W(x) : W(0) - W(x); }>;
    case sign: return kUnary<T, [](T x) { return T(0 < x) - T(x <= 0 && x != 0); }>;
    case add: return kBinary<W, sum_of<W>>;
    case subtract: return kBinary<W, [](W a, W b) { return a - b; }>;
    case multiply: return kBinary<W, [](W a, W b) { return a * b; }>;
    case maximum: return kBinary<T, larger<T>>;
    case minimum: return kBinary<T, smaller<T>>;
    case less: return kBinary<T, [](T a, T b) { return int32_t{a < b}; }>;
    case less_equal: return kBinary<T, [](T a, T b) { return int32_t{a <= b}; }>;
    case equal: return kBinary<T, [](T a, T b) { return int32_t{a == b}; }>;
    case not_equal: return kBinary<T, [](T a, T b) { return int32_t{a != b}; }>;
    case logical_and: return kBinary<uint32_t, [](uint32_t a, uint32_t b) { return a & b; }>;
    case shift_right: return kBinary<uint32_t, [](uint32_t a, uint32_t b) { return b < 32 ? (a >> b) : 0; }>;
    case philox: return apply_to_three<[](uint32_t a, uint32_t b, uint32_t c) { return anygpu::philox(a, b, c); }>;
    default: return apply_to_three<cpu::select>;
  }
  // clang-format on
}

template <typename From>
Routine conversion(DType to) {
  // clang-format off
  switch (to) {
    case DType::boolean: return kUnary<From, [](From x) { return int32_t{x != 0}; }>;
    case DType::uint8: return kUnary<From, [](From x) { return static_cast<int32_t>(x) & 0xFF; }>;
    case DType::int32: return kUnary<From, [](From x) { return static_cast<int32_t>(x); }>;
    case DType::uint32: return kUnary<From, [](From x) { return static_cast<uint32_t>(x); }>;
    case DType::float16: return kUnary<From, [](From x) { return Float16::round(static_cast<float>(x)); }>;
    case DType::bfloat16: return kUnary<From, [](From x) { return Bfloat16::round(static_cast<float>(x)); }>;
    default: return kUnary<From, [](From x) { return static_cast<float>(x); }>;
  }
  // clang-format on
}

Routine scalar_op(ScalarOp op, DType from, DType to) {
  if (is_float(from)) {
    if (op == ScalarOp::cast) return conversion<float>(to);
    return float_op(op) != nullptr ? float_op(op) : number_op<float, float>(op);
  }
  if (from == DType::uint32) {
    return op == ScalarOp::cast ? conversion<uint32_t>(to) : number_op<uint32_t, uint32_t>(op);
  }
  return op == ScalarOp::cast ? conversion<int32_t>(to) : number_op<int32_t, uint32_t>(op);
}

template <int kStep>
void count_from(void* out, const void* const*, int count, int32_t first) {
  for (int i = 0; i < count; ++i) static_cast<int32_t*>(out)[i] = first + i * kStep;
}

// Exact for every non-negative int32, and it vectorises where integer division does not.
void divide(void* out, const void* const* in, int count, int32_t divisor) {
  const double inverse = 1.0 / divisor;
  auto* __restrict results = static_cast<int32_t*>(out);
  const auto* __restrict dividends = static_cast<const int32_t*>(in[0]);
  for (int i = 0; i < count; ++i) results[i] = static_cast<int32_t>((dividends[i] + 0.5) * inverse);
}

template <typename Format>
Words widened(const typename Format::Stored* elements) {
  if constexpr (sizeof(*elements) == sizeof(Word)) {
    return *reinterpret_cast<const Words*>(elements);
  } else {
    uint32_t words[kWidth];
    for (int lane = 0; lane < kWidth; ++lane) words[lane] = elements[lane];
      // A loop of its own, on whole words: joined with the one above, neither vectorises well.
#pragma GCC unroll 1
    for (uint32_t& word : words) word = Format::widen(word);
    return *reinterpret_cast<const Words*>(&words[0]);
  }
}

// Few channels are common, and then loops and branches would cost more than the copying.
template <typename Format, typename Element>
void load_short_runs(Word* to, const Element* elements, const Runs& runs) {
  static constexpr Element kZeros[2 * kWidth] = {};
  for (int run = 0; run < runs.count; ++run, to += runs.length) {
    const Element* from =
        runs.valid == nullptr || runs.valid[run] != 0 ? elements + runs.starts[run] : kZeros;
    *reinterpret_cast<Words*>(to) = widened<Format>(from);
    if (runs.length > kWidth)
      *reinterpret_cast<Words*>(to + kWidth) = widened<Format>(from + kWidth);
  }
}

template <typename Format>
void load(void* out, const void* memory, const Runs& given) {
  using Element = typename Format::Stored;
  const Runs runs = given;
  const auto* elements = static_cast<const Element*>(memory);
  auto* to = static_cast<Word*>(out);
  const auto is_valid = [&](int run) { return runs.valid == nullptr || runs.valid[run] != 0; };
  if (runs.length == 1) {
    for (int run = 0; run < runs.count; ++run)
      to[run] = is_valid(run) ? Format::widen(elements[runs.starts[run]]) : 0;
    return;
  }
  // Each run spills over into the next one, which is written afterwards.
  if (runs.stride == 1 && runs.length <= 2 * kWidth)
    return load_short_runs<Format>(to, elements, runs);
  for (int run = 0; run < runs.count; ++run, to += runs.length) {
    const Element* from = is_valid(run) ? elements + runs.starts[run] : nullptr;
    if (from == nullptr || runs.stride == 0) {
      const Words same = Words{} + (from != nullptr ? Format::widen(*from) : 0U);
      for (int i = 0; i < runs.length; i += kWidth) *reinterpret_cast<Words*>(to + i) = same;
    } else if (runs.stride == 1) {
      for (int i = 0; i < runs.length; i += kWidth) {
        *reinterpret_cast<Words*>(to + i) = widened<Format>(from + i);
      }
    } else {
      for (int i = 0; i < runs.length; ++i) to[i] = Format::widen(from[i * runs.stride]);
    }
  }
}

Words lane_numbers() {
  Words numbers{};
  for (int lane = 0; lane < kWidth; ++lane) numbers[lane] = lane;
  return numbers;
}

void spread(void* out, const int32_t* values, int runs, int length, int32_t stride) {
  const auto step = static_cast<uint32_t>(stride);
  const Words ramp = lane_numbers() * step;
  auto* to = static_cast<Word*>(out);
  for (int run = 0; run < runs; ++run, to += length) {
    Words next = ramp + static_cast<uint32_t>(values[run]);
    for (int i = 0; i < length; i += kWidth, next += kWidth * step)
      *reinterpret_cast<Words*>(to + i) = next;
  }
}

template <typename Format>
void store(void* memory, const void* values, int count) {
  auto* __restrict elements = static_cast<typename Format::Stored*>(memory);
  const auto* __restrict words = static_cast<const uint32_t*>(values);
  for (int i = 0; i < count; ++i) elements[i] = Format::narrow(words[i]);
}

template <typename Choose>
auto for_format(DType dtype, Choose choose) {
  if (dtype == DType::float16) return choose(Float16());
  if (dtype == DType::bfloat16) return choose(Bfloat16());
  return size_of(dtype) == 1 ? choose(Unchanged<uint8_t>()) : choose(Unchanged<uint32_t>());
}

Load choose_load(DType dtype) {
  return for_format(dtype, []<typename Format>(Format) -> Load { return load<Format>; });
}

Store choose_store(DType dtype) {
  return for_format(dtype, []<typename Format>(Format) -> Store { return store<Format>; });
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

Routines::Fold choose_fold(ScalarOp op, DType dtype) {
  if (is_float(dtype)) return fold_of<float, float>(op);
  return dtype == DType::int32 ? fold_of<int32_t, uint32_t>(op) : fold_of<uint32_t, uint32_t>(op);
}

void pack(const Packing& given) {
  const Packing job = given;
  const bool adjacent = job.columns[job.column_count - 1] - job.columns[0] == job.column_count - 1;
  float* line = job.panel;
  for (int k = 0; k < job.depth_count; ++k, line += job.panel_width) {
    const float* from = job.right + job.depths[k];
    for (int c = 0; c < job.panel_width; c += kWidth) {
      Words values{};
      if (adjacent && c < job.column_count) {
        const Words all = *reinterpret_cast<const Words*>(from + job.columns[c]);
        values = lane_numbers() < static_cast<uint32_t>(job.column_count - c) ? all : values;
      }
      *reinterpret_cast<Words*>(line + c) = values;
    }
  }
  // Otherwise the depth is the adjacent direction.
  for (int c = 0; !adjacent && c < job.column_count; ++c) {
    const float* from = job.right + job.columns[c];
    for (int64_t k = 0; k < job.depth_count; ++k)
      job.panel[k * job.panel_width + c] = from[job.depths[k]];
  }
}

// The left operand is read in place, through its tables, so a convolution needs no copy of its
// patches.
template <int kRows, int kVectors>
void multiply(const ProductBlock& given) {
  const ProductBlock block = given;
  for (int first = 0; first < block.row_count; first += kRows) {
    Floats* stored = reinterpret_cast<Floats*>(block.sums) + int64_t{first} * kVectors;
    const float* rows[kRows];
    Floats sums[kRows * kVectors];
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i) sums[i] = Floats{};
#pragma GCC unroll 16
    for (int r = 0; r < kRows; ++r) rows[r] = block.left + block.rows[first + r];
    const auto* panel = reinterpret_cast<const Floats*>(block.panel);
    for (int k = 0; k < block.depth_count; ++k, panel += kVectors) {
      const int64_t depth = block.depths[k];
#pragma GCC unroll 16
      for (int r = 0; r < kRows; ++r) {
        const float left = rows[r][depth];
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) sums[r * kVectors + v] += left * panel[v];
      }
    }
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i)
      stored[i] = block.first ? sums[i] : stored[i] + sums[i];
  }
}

template <int kRows, int kVectors>
constexpr MicroKernel kMicroKernel = {kRows, kVectors* kWidth, multiply<kRows, kVectors>};

constexpr Routines kRoutines = {
    .name = kName,
    .width = kWidth,
    .scalar_op = scalar_op,
    .fill = count_from<0>,
    .count_from = count_from<1>,
    .add_constant = apply<uint32_t, [](uint32_t a, uint32_t, int32_t c) { return a + c; }>,
    .add_multiple = apply<uint32_t, [](uint32_t a, uint32_t b, int32_t c) { return a + b * c; }>,
    .divide = divide,
    .clamp =
        apply<int32_t, [](int32_t a, int32_t, int32_t c) { return smaller(larger(a, 0), c - 1); }>,
    .and_within =
        apply<uint32_t, [](uint32_t a, uint32_t b,
                           int32_t c) { return a & uint32_t{b < static_cast<uint32_t>(c)}; }>,
    .load = choose_load,
    .store = choose_store,
    .spread = spread,
    .fold = choose_fold,
    .pack = pack,
    .micro_kernels = {kMicroKernel<8, 1>, kMicroKernel<kRegisters == 32 ? 8 : 6, 2>,
                      kRegisters == 32 ? kMicroKernel<6, 4> : kMicroKernel<4, 3>},
};

}  // namespace

const Routines& ANYGPU_ROUTINES() {
  return kRoutines;
}

}  // namespace anygpu::cpu
// NOLINTEND(modernize-avoid-c-arrays)
