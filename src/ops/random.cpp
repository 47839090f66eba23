#include "ops/random.h"

#include <numbers>

#include "ops/arrays.h"

namespace anygpu {

RandomKey RandomKey::derive(uint32_t purpose) const {
  // No element has this index, so derived seeds are unrelated to this key's numbers.
  const Value beyond_any_element = full({}, UINT32_MAX, DType::uint32);
  return {map(ScalarOp::philox, {beyond_any_element, full({}, purpose, DType::uint32), seed}),
          step};
}

Value random_bits(const RandomKey& key, const Shape& shape) {
  return map(ScalarOp::philox, {flat_indices(shape, DType::uint32), key.step, key.seed});
}

Value random_uniform(const RandomKey& key, const Shape& shape) {
  return cast(map(ScalarOp::shift_right, random_bits(key, shape), 8), DType::float32) * 0x1p-24;
}

Value random_normal(const RandomKey& key, const Shape& shape) {
  const Value radius = sqrt(-2 * log(1 - random_uniform(key.derive(0), shape)));
  return radius * cos(2 * std::numbers::pi * random_uniform(key.derive(1), shape));
}

Value random_integers(const RandomKey& key, const Shape& shape, int64_t count) {
  return minimum(cast(random_uniform(key, shape) * count, DType::int32), count - 1);
}

Value dropout(const Value& x, double ratio, const RandomKey& key) {
  return where(less(random_uniform(key, x.shape()), ratio), 0, x * (1 / (1 - ratio)));
}

}  // namespace anygpu
