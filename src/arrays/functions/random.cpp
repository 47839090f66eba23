#include "anygpu/random.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "anygpu/math.h"
#include "anygpu/reductions.h"
#include "anygpu/shapes.h"
#include "anygpu/sorting.h"
#include "arrays/core/operation.h"
#include "arrays/core/trace.h"
#include "ops/random.h"

namespace ag::random {
namespace {

using anygpu::RandomKey;

Value long_bits(const RandomKey& key, const Shape& shape) {
  const auto half = [&](uint32_t which) {
    return cast(random_bits(key.derive(which), shape), DType::uint64);
  };
  return half(0) * 0x1p32 + half(1);
}

// The upper half of the 128-bit product of two uint64.
Value multiply_high(const Value& a, const Value& b) {
  const auto high = [](const Value& x) { return map(ScalarOp::shift_right, x, 32); };
  const auto low = [](const Value& x) { return map(ScalarOp::bit_and, x, UINT32_MAX); };
  const Value middle = high(a) * low(b) + high(low(a) * low(b));
  return high(a) * high(b) + high(middle) + high(low(a) * high(b) + low(middle));
}

// Reducing 64 random bits modulo a long span would be biased, so this scales a 128-bit fraction. A
// span of 0 means 2^64.
Value integers_below(const Value& span, const RandomKey& key, const Shape& shape) {
  const Value first = long_bits(key, shape);
  const Value rest = span * first;
  const Value carries = less(rest + multiply_high(span, long_bits(key.derive(2), shape)), rest);
  return where(equal(span, 0), first, multiply_high(span, first) + cast(carries, DType::uint64));
}

// In [0, 1), as float32 or float64.
Value fractions(const RandomKey& key, const Shape& shape, DType dtype) {
  if (!is_float(dtype)) fail<TypeError>("this distribution gives floats, not {}", dtype);
  if (dtype != DType::float64) return random_uniform(key, shape);
  return cast(map(ScalarOp::shift_right, long_bits(key, shape), 11), dtype) * 0x1p-53;
}

// Newton's method, which needs this many steps within two deviations.
Value inverse_erf(const Value& target) {
  Value x = target;
  for (int step = 0; step < 7; ++step) {
    x = x - (map(ScalarOp::erf, {x}) - target) * exp(x * x) * (0.5 / std::numbers::inv_sqrtpi);
  }
  return x;
}

Array is_range_of(const Array& low, const Array& high, DType dtype) {
  Array is_valid = less(low, high);
  if (dtype != DType::int64) {
    is_valid = logical_and(is_valid, greater_equal(low, static_cast<int64_t>(lowest_of(dtype))));
  }
  if (is_64_bit_integer(dtype)) return is_valid;
  return logical_and(is_valid, less_equal(high, static_cast<int64_t>(highest_of(dtype)) + 1));
}

}  // namespace

struct Generator::Stream {
  using Draw = std::function<Value(Operation&, const RandomKey&)>;

  // Each draw has a key of its own.
  Array draw(Arrays operands, const Shape& shape, const Draw& function) {
    anygpu::element_count(shape);
    operands.insert(operands.end(), words.begin(), words.end());
    Operation operation(operands, device);
    if (Trace::scope() != 0 && Trace::scope() != scope) {
      fail<TypeError>(
          "a generator from outside would give the same numbers in every call of a function that "
          "jit, vmap, scan, cond or while_loop traces. Pass it generator.key(), and use "
          "Generator.from_key there");
    }
    const Values seed = operation.values(words, DType::uint32);
    const auto next_word = [&] {
      const uint64_t count = words_drawn++;
      const Value high = seed[1] + scalar(count >> 32U, DType::uint32);
      return map(ScalarOp::philox, {scalar(count & UINT32_MAX, DType::uint32), high, seed[0]});
    };
    const RandomKey key{next_word(), next_word()};
    return operation.result(broadcast_to(function(operation, key), shape));
  }

  Arrays words;
  Where device;
  uint64_t scope = Trace::scope();
  uint64_t words_drawn = 0;
};

Generator::Generator(uint64_t seed, const Where& device)
    : Generator(std::make_shared<Stream>(Stream{{seed & UINT32_MAX, seed >> 32U}, device})) {}

Generator Generator::from_key(const Array& key) {
  if (key.dtype() != DType::uint32 || key.shape() != Shape{2}) {
    fail<TypeError>("a key is uint32[2], as key() gives it, not {}",
                    to_string(Internals::of(key).type));
  }
  return Generator(std::make_shared<Stream>(Stream{unstack(copy(key)), key.device()}));
}

Array Generator::key() {
  return stream_->draw({}, {2},
                       [](Operation&, const RandomKey& key) { return random_bits(key, {2}); });
}

Array Generator::uniform(const Array& low, const Array& high, const Shape& shape, DType dtype) {
  return stream_->draw({low, high}, shape, [&](Operation& operation, const RandomKey& key) {
    const Values ends = operation.values({low, high}, at_least_float32(dtype));
    const Value drawn = cast(ends[0] + (ends[1] - ends[0]) * fractions(key, shape, dtype), dtype);
    return where(equal(drawn, cast(ends[1], dtype)), cast(ends[0], dtype),
                 drawn);  // it was rounded up
  });
}

Array Generator::normal(const Array& mean, const Array& deviation, const Shape& shape,
                        DType dtype) {
  if (const auto number = number_of(deviation); number && to_double(*number) < 0)
    fail("normal: the deviation is negative");
  return stream_->draw({mean, deviation}, shape, [&](Operation& operation, const RandomKey& key) {
    const Values moments = operation.values({mean, deviation}, at_least_float32(dtype));
    const Value radius = sqrt(-2 * log(1 - fractions(key.derive(2), shape, dtype)));
    const Value angle = 2 * std::numbers::pi * fractions(key.derive(3), shape, dtype);
    Value drawn = cast(moments[0] + moments[1] * radius * cos(angle), dtype);
    if (number_of(deviation)) return drawn;
    return checked(drawn, logical_not(less(moments[1], 0)), "normal: a deviation is negative");
  });
}

Array Generator::truncated_normal(const Shape& shape, DType dtype) {
  return stream_->draw({}, shape, [&](Operation&, const RandomKey& key) {
    const Value share = (fractions(key, shape, dtype) * 2 - 1) * std::erf(std::numbers::sqrt2);
    return cast(minimum(maximum(inverse_erf(share) * std::numbers::sqrt2, -2), 2), dtype);
  });
}

Array Generator::integers(const Array& low, const Array& high, const Shape& shape, DType dtype) {
  if (is_inexact(dtype) || is_inexact(low.dtype()) || is_inexact(high.dtype()))
    fail<TypeError>("integers: takes and gives no floats");
  const auto first = number_of(low);
  const auto end = number_of(high);
  if (first && end && !is_less(*first, *end)) {
    fail("integers: there are none from {} to below {}", to_double(*first), to_double(*end));
  }
  if ((first && !fits(*first, dtype)) || (end && to_double(*end) > highest_of(dtype) + 1)) {
    fail<OverflowError>("integers: the range does not fit into {}", dtype);
  }
  return stream_->draw({low, high}, shape, [&](Operation& operation, const RandomKey& key) {
    const Value start = cast(operation.value(low), DType::uint64);
    const Value span = cast(operation.value(high), DType::uint64) - start;
    const bool is_short = first && end && to_double(*end) - to_double(*first) <= 0x1p32;
    const Value drawn = start + (is_short ? map(ScalarOp::remainder, long_bits(key, shape), span)
                                          : integers_below(span, key, shape));
    if (first && end) return cast(drawn, dtype);
    return checked(
        cast(drawn, dtype), operation.value(is_range_of(low, high, dtype)),
        fmt::format("integers: a range is empty, or does not fit into {}", name_of(dtype)));
  });
}

Array Generator::bernoulli(const Array& chance, const Shape& shape) {
  constexpr const char* kNoChance = "bernoulli: a chance is not from 0 to 1";
  const auto number = number_of(chance);
  if (number && std::clamp(to_double(*number), 0.0, 1.0) != to_double(*number))
    throw Error(kNoChance);
  return stream_->draw({chance}, shape, [&](Operation& operation, const RandomKey& key) {
    const Value share = operation.value(chance, DType::float32);
    const Value drawn = less(random_uniform(key, shape), share);
    const Value is_chance = logical_and(less_equal(0, share), less_equal(share, 1));
    return number ? drawn : checked(drawn, is_chance, kNoChance);
  });
}

// The Gumbel-max trick.
Array Generator::categorical(const Array& logits) {
  const auto with_noise = [&](Operation& operation, const RandomKey& key) {
    const Value share = maximum(random_uniform(key, logits.shape()), 0x1p-25);
    const Value scores = operation.value(logits, at_least_float32(logits.dtype()));
    const Value largest = max(scores, {-1});
    // The maximum is subtracted first, or large logits would swamp the noise.
    const Value gaps = where(equal(scores, largest), 0, scores - largest);
    return checked(cast(gaps, DType::float32) - log(-log(share)), less(-INFINITY, largest),
                   "categorical: the logits of a row hold a NaN, or are all -inf");
  };
  return argmax(stream_->draw({logits}, logits.shape(), with_noise), -1);
}

Array Generator::permutation(const Array& x, int axis) {
  const Shape shape = {x.shape()[axis_of(axis, x.ndim())]};
  const auto ranks = [&](Operation&, const RandomKey& key) { return long_bits(key, shape); };
  return take(x, argsort(stream_->draw({x}, shape, ranks)), axis);
}

}  // namespace ag::random
