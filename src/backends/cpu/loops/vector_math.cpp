// Transcendental functions of whole vectors, from SLEEF. Android and cross builds of the engine
// alone have none, and take the C library's for each element.
#ifdef ANYGPU_HAS_SLEEF
#include <sleef.h>
#endif

#include "backends/cpu/loops/common.h"

namespace anygpu::cpu::ANYGPU_INSTRUCTIONS {

#ifdef ANYGPU_HAS_SLEEF
// SLEEF's names hold the vector's width and the largest error, in tenths of a unit in the last
// place.
#if defined(__AVX512F__)
#define ANYGPU_SLEEF(name, error) Sleef_##name##f16_u##error##avx512f
#elif defined(__AVX2__)
#define ANYGPU_SLEEF(name, error) Sleef_##name##f8_u##error##avx2
#else
#define ANYGPU_SLEEF(name, error) Sleef_##name##f4_u##error
#endif

namespace {

using Floats [[gnu::vector_size(kWidth * 4), gnu::aligned(4), gnu::may_alias]] = float;

// The last vector reaches into the registers' slack.
template <auto function>
void apply_to_vectors(void* out, const void* const* in, int count, int32_t /*op*/) {
  for (int i = 0; i * kWidth < count; ++i) {
    // Not through `auto`, which would drop the type's alignment.
    const Floats first = static_cast<const Floats*>(in[0])[i];
    if constexpr (requires { function(first); }) {
      static_cast<Floats*>(out)[i] = function(first);
    } else {
      static_cast<Floats*>(out)[i] = function(first, static_cast<const Floats*>(in[1])[i]);
    }
  }
}

}  // namespace

Routine vector_function(ScalarOp op) {
  using enum ScalarOp;
  // clang-format off
  switch (op) {
    case log: return apply_to_vectors<ANYGPU_SLEEF(log, 10)>;
    case log1p: return apply_to_vectors<ANYGPU_SLEEF(log1p, 10)>;
    case expm1: return apply_to_vectors<ANYGPU_SLEEF(expm1, 10)>;
    case sin: return apply_to_vectors<ANYGPU_SLEEF(sin, 10)>;
    case cos: return apply_to_vectors<ANYGPU_SLEEF(cos, 10)>;
    case tanh: return apply_to_vectors<ANYGPU_SLEEF(tanh, 10)>;
    case erf: return apply_to_vectors<ANYGPU_SLEEF(erf, 10)>;
    case erfc: return apply_to_vectors<ANYGPU_SLEEF(erfc, 15)>;
    case power: return apply_to_vectors<ANYGPU_SLEEF(pow, 10)>;
    default: return nullptr;
  }
  // clang-format on
}
#else
Routine vector_function(ScalarOp /*op*/) {
  return nullptr;
}
#endif

}  // namespace anygpu::cpu::ANYGPU_INSTRUCTIONS
