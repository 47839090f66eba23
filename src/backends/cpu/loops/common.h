// The files of this folder are built once per instruction set. They must call no inline function
// that has external linkage: the linker would keep a single copy of it, perhaps one with
// instructions that the processor lacks.
#pragma once

#include "backends/cpu/routines.h"

#ifndef ANYGPU_INSTRUCTIONS
#define ANYGPU_INSTRUCTIONS baseline
#endif

namespace anygpu::cpu::ANYGPU_INSTRUCTIONS {

Routine scalar_op(ScalarOp op, DType from, DType to);
Routine vector_function(ScalarOp op);  // of float32; null if the library has none
Routines::Fold choose_fold(ScalarOp op, DType dtype);
StencilLoop choose_stencil(op::Stencil::Kind kind);
void update_softmax(const ScoreBlock& given, const OnlineSoftmax& state);
void differentiate_softmax(const ScoreBlock& given, const QueryStatistics& statistics,
                           float* gradients);

extern const ProductRoutines<float> kFloatProducts;
extern const ProductRoutines<double> kDoubleProducts;

// NOLINTBEGIN(misc-definitions-in-headers)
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

// Clang ignores a lower alignment that stands after the type.
using Words [[gnu::vector_size(kWidth * 4), gnu::aligned(4), gnu::may_alias]] = uint32_t;
using Word [[gnu::may_alias]] = uint32_t;
static_assert(alignof(Words) == 4);

inline Words lane_numbers() {
  Words numbers{};
  for (int lane = 0; lane < kWidth; ++lane) numbers[lane] = lane;
  return numbers;
}

template <typename In, auto function>
void apply(void* out, const void* const* in, int count, int32_t constant) {
  auto* __restrict results = static_cast<decltype(function(In(), In(), 0))*>(out);
  const auto* __restrict a = static_cast<const In*>(in[0]);
  const auto* __restrict b = static_cast<const In*>(in[1]);
  for (int i = 0; i < count; ++i) results[i] = function(a[i], b[i], constant);
}

template <typename T>
T sum_of(T a, T b) {
  return a + b;
}

// NOLINTBEGIN(misc-redundant-expression): a != a finds a NaN
template <typename T>
T larger(T a, T b) {
  return ((a > b) | (a != a)) ? a : b;
}

template <typename T>
T smaller(T a, T b) {
  return ((a < b) | (a != a)) ? a : b;
}
// NOLINTEND(misc-redundant-expression)

inline uint32_t as_bits(float x) {
  return __builtin_bit_cast(uint32_t, x);
}

inline float as_float(uint32_t bits) {
  return __builtin_bit_cast(float, bits);
}

// Unlike the C library's, this one vectorises. It is within two units in the last place.
inline float exponential(float x) {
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
  static uint32_t widen(uint32_t stored) { return stored; }  // a signed one has its sign already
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

  // Adding and subtracting a large enough power of two rounds the low bits away.
  static float round(float x) {
    const float size = __builtin_fabsf(x);
    const float power =
        smaller(larger(as_float(as_bits(x) & kExponentBits), kLeastNormal), kTooLarge);
    const float large = as_float(as_bits(power) + (kLostDigits << 23U));
    const float nearest = size + large - large;
    return __builtin_copysignf(nearest >= kTooLarge ? __builtin_inff() : nearest, x);
  }
};

template <typename Format>
Words widened(const typename Format::Stored* elements) {
  if constexpr (sizeof(*elements) == sizeof(Word)) {
    return *reinterpret_cast<const Words*>(elements);
  } else {
    uint32_t words[kWidth];  // NOLINT(modernize-avoid-c-arrays)
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): an int8 is a number, and keeps its sign
    for (int lane = 0; lane < kWidth; ++lane) words[lane] = elements[lane];
      // A loop of its own, on whole words: joined with the one above, neither vectorises well.
#pragma GCC unroll 1
    for (uint32_t& word : words) word = Format::widen(word);
    return *reinterpret_cast<const Words*>(&words[0]);
  }
}

}  // namespace
// NOLINTEND(misc-definitions-in-headers)
}  // namespace anygpu::cpu::ANYGPU_INSTRUCTIONS
