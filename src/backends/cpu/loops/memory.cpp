// Addresses, loads and stores; and the table of all routines.
#include "backends/cpu/loops/common.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace anygpu::cpu::ANYGPU_INSTRUCTIONS {
namespace {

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

// Few channels are common, and then loops and branches would cost more than the copying.
template <typename Format, typename Element>
void load_short_runs(Word* to, const Element* elements, const Runs& runs) {
  static constexpr Element kZeros[2 * kWidth] = {};
  for (int run = 0; run < runs.count; ++run, to += runs.length) {
    const Element* from =
        runs.valid == nullptr || runs.valid[run] != 0 ? elements + runs.starts[run] : kZeros;
    // The starts of the next block follow these in their register, or else harmless numbers.
    const auto next =
        reinterpret_cast<uintptr_t>(elements) + runs.starts[run + runs.count] * sizeof(Element);
    __builtin_prefetch(reinterpret_cast<const void*>(next));  // NOLINT(performance-no-int-to-ptr)
    __builtin_prefetch(
        reinterpret_cast<const void*>(next + 64));  // NOLINT(performance-no-int-to-ptr)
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
  // Each run's last vector may overwrite the start of the next run, which is written afterwards.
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

void load_wide(void* out, const void* memory, const Runs& given) {
  const Runs runs = given;
  auto* __restrict to = static_cast<uint64_t*>(out);
  for (int run = 0; run < runs.count; ++run, to += runs.length) {
    if (runs.valid != nullptr && runs.valid[run] == 0) {
      for (int i = 0; i < runs.length; ++i) to[i] = 0;
      continue;
    }
    const uint64_t* __restrict from = static_cast<const uint64_t*>(memory) + runs.starts[run];
    for (int i = 0; i < runs.length; ++i) to[i] = from[i * runs.stride];
  }
}

void store_wide(void* memory, const void* values, int count) {
  __builtin_memcpy(memory, values, count * sizeof(uint64_t));
}

template <typename Choose>
auto for_format(DType dtype, Choose choose) {
  // clang-format off
  switch (dtype) {
    case DType::boolean:
    case DType::uint8: return choose(Unchanged<uint8_t>());
    case DType::int8: return choose(Unchanged<int8_t>());
    case DType::int16: return choose(Unchanged<int16_t>());
    case DType::uint16: return choose(Unchanged<uint16_t>());
    case DType::float16: return choose(Float16());
    case DType::bfloat16: return choose(Bfloat16());
    default: return choose(Unchanged<uint32_t>());
  }
  // clang-format on
}

Load choose_load(DType dtype) {
  if (size_of(dtype) == 8) return load_wide;
  return for_format(dtype, []<typename Format>(Format) -> Load { return load<Format>; });
}

Store choose_store(DType dtype) {
  if (size_of(dtype) == 8) return store_wide;
  return for_format(dtype, []<typename Format>(Format) -> Store { return store<Format>; });
}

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
    .update_softmax = update_softmax,
    .differentiate_softmax = differentiate_softmax,
    .stencil = choose_stencil,
    .float_products = &kFloatProducts,
    .double_products = &kDoubleProducts,
};

}  // namespace

const Routines& routines() {
  return kRoutines;
}

}  // namespace anygpu::cpu::ANYGPU_INSTRUCTIONS
// NOLINTEND(modernize-avoid-c-arrays)
