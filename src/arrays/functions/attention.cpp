// Attention and rotary embeddings.
#include "ops/attention.h"

#include <cmath>

#include "anygpu/creation.h"
#include "anygpu/math.h"
#include "anygpu/nn.h"
#include "anygpu/shapes.h"
#include "arrays/functions/checks.h"

namespace ag::nn {
namespace {

// Beside any usual score, a key with one below this has no weight.
constexpr double kNegligibleScore = -1e30;

Value as_bools(const Value& mask) {
  if (mask.dtype() == DType::boolean) return mask;
  return checked(not_equal(mask, 0), logical_or(equal(mask, 0), equal(mask, 1)),
                 "attention: a mask of integers may hold only 0 and 1. To add it to the scores, "
                 "convert it to floats");
}

Shape batch_of(const Shape& shape) {
  return {shape.begin(), shape.end() - std::min<ptrdiff_t>(2, std::ssize(shape))};
}

// Between operands with any batch axes, and those of the primitive, which has one of heads and one
// for all others.
class HeadLayout {
 public:
  HeadLayout(const Array& queries, const Array& keys, const Array& values, const Arrays& masks) {
    const Shape own = batch_of(queries.shape());
    Shape shared = common(batch_of(keys.shape()), batch_of(values.shape()));
    key_heads_ = shared.empty() ? 1 : shared.back();
    if (!own.empty() && key_heads_ > 1 && own.back() % key_heads_ == 0) shared.back() = 1;
    batch_ = common(own, shared);
    for (const Array& mask : masks) batch_ = common(batch_, batch_of(mask.shape()));
    if (key_heads_ == 0) key_heads_ = 1;
  }

  const Shape& batch() const { return batch_; }
  int64_t heads() const { return batch_.empty() ? 1 : batch_.back(); }

  Value queries(const Value& x) const { return transpose(merged(x, heads(), true), {0, 2, 1, 3}); }
  Value keys(const Value& x) const { return transpose(merged(x, key_heads_, true), {0, 2, 1, 3}); }

  Value mask(const Value& x) const {
    return x ? merged(x, x.rank() >= 3 ? x.extent(-3) : 1, false) : x;
  }

  Value result(const Value& x) const {
    return reshape(transpose(x, {0, 2, 1, 3}),
                   anygpu::concatenated(batch_, {x.extent(1), x.extent(3)}));
  }

 private:
  static Shape common(const Shape& a, const Shape& b) {
    return anygpu::common_shape("attention", a, b);
  }

  Value merged(const Value& given, int64_t heads, bool needs_whole_batch) const {
    const int rank = std::max(static_cast<int>(batch_.size()), 1) + 2;
    const Value x = align_at(given, rank - given.rank(), rank);
    Shape shape = x.shape();
    if (needs_whole_batch || anygpu::element_count(shape, 0, rank - 3) != 1) {
      std::copy_n(batch_.begin(), rank - 3, shape.begin());
    }
    shape[rank - 3] = heads;
    return reshape(broadcast_to(x, shape),
                   {anygpu::element_count(shape, 0, rank - 3), heads, x.extent(-2), x.extent(-1)});
  }

  Shape batch_;
  int64_t key_heads_;
};

void check_matrices(const Array& queries, const Array& keys, const Array& values) {
  for (const Array& x : {queries, keys, values}) require_matrices("attention", x);
  if (queries.shape().back() != keys.shape().back() ||
      keys.shape()[keys.ndim() - 2] != values.shape()[values.ndim() - 2]) {
    fail(
        "attention: the queries {} and the keys {} need the same features, and the keys and the "
        "values {} the same length",
        queries.shape(), keys.shape(), values.shape());
  }
}

// The kernels skip the keys above the diagonal, which is right only if those get no weight.
void hide_later_keys(int64_t diagonal, anygpu::Scoring& scoring, anygpu::AttentionInputs& inputs) {
  const bool always_sees_one = !inputs.visible && !inputs.bias && diagonal >= 0;
  if (scoring.hidden_score == -INFINITY ||
      (always_sees_one && scoring.hidden_score < kNegligibleScore)) {
    scoring.diagonal = diagonal;
    return;
  }
  const Shape plane = {1, 1, inputs.queries.extent(1), inputs.keys.extent(1)};
  const Value earlier =
      less_equal(anygpu::iota(plane, 3), anygpu::iota(plane, 2) + as_double(diagonal));
  inputs.visible = inputs.visible ? logical_and(inputs.visible, earlier) : earlier;
}

}  // namespace

Array attention(const Array& queries, const Array& keys, const Array& values,
                const std::optional<Array>& mask, bool causal, std::optional<double> scale,
                const std::optional<Array>& bias, std::optional<double> soft_cap, double mask_value,
                const AttentionOptions& options) {
  check_matrices(queries, keys, values);
  if (soft_cap && !(std::fabs(*soft_cap) > 0))
    fail("attention: soft_cap must not be {}", *soft_cap);
  if (options.diagonal && !causal) fail("attention: diagonal needs causal");
  if (options.dropout != 0 && !options.generator) fail("attention: dropout needs a generator");
  Arrays masks;
  for (const auto& given : {mask, bias}) {
    if (given) masks.push_back(*given);
  }
  const HeadLayout layout(queries, keys, values, masks);
  const DType dtype = inexact(result_type({queries, keys, values}));
  std::optional<Array> factors;
  if (options.dropout != 0 && options.generator) {
    const Shape lengths = {queries.shape()[queries.ndim() - 2], keys.shape()[keys.ndim() - 2]};
    random::Generator generator = *options.generator;  // a copy draws from the same stream
    const Array weights = ones(anygpu::concatenated(layout.batch(), lengths), {}, queries.device());
    factors = masks.emplace_back(dropout(weights, options.dropout, generator));
  }
  Operation operation(anygpu::concatenated({queries, keys, values}, masks));
  const auto as_floats = [&](const std::optional<Array>& x) {
    return x ? layout.mask(operation.value(*x, at_least_float32(dtype))) : Value();
  };
  anygpu::AttentionInputs inputs{.queries = layout.queries(operation.value(queries, dtype)),
                                 .keys = layout.keys(operation.value(keys, dtype)),
                                 .values = layout.keys(operation.value(values, dtype)),
                                 .bias = as_floats(bias),
                                 .factors = as_floats(factors)};
  if (mask && is_float(mask->dtype())) {
    inputs.bias = bias ? inputs.bias + as_floats(mask) : as_floats(mask);
  } else if (mask) {
    inputs.visible = layout.mask(as_bools(operation.value(*mask)));
  }
  anygpu::Scoring scoring{scale.value_or(1 / std::sqrt(as_double(queries.shape().back()))),
                          std::fabs(soft_cap.value_or(0)), mask_value};
  // By default the last query is aligned with the last key, so the keys may begin with a cache.
  const int64_t earlier_keys = inputs.keys.extent(1) - inputs.queries.extent(1);
  if (causal) hide_later_keys(options.diagonal.value_or(earlier_keys), scoring, inputs);
  return operation.result(layout.result(anygpu::attention({scoring}, inputs)));
}

Array rotary_embedding(const Array& x, const std::optional<Array>& positions, double base,
                       bool interleaved) {
  require_matrices("rotary_embedding", x);
  if (x.shape().back() % 2 != 0 || !(base > 0)) {
    fail("rotary_embedding: needs an even number of features and a positive base, not {} and {}",
         x.shape().back(), base);
  }
  const Array places = positions.value_or(arange(0, x.shape()[x.ndim() - 2], 1, {}, x.device()));
  const Shape rows(x.shape().begin(), x.shape().end() - 1);
  if (anygpu::common_shape("rotary_embedding", places.shape(), rows) != rows) {
    fail("rotary_embedding: the positions {} do not broadcast to {}", places.shape(), rows);
  }
  Operation operation({x, places});
  const DType wide = at_least_float32(inexact(x.dtype()));
  const Value turned = anygpu::rotary_embedding(
      operation.value(x, wide), with_unit_axis(operation.value(places, wide), places.ndim()), base,
      interleaved);
  return operation.result(cast(turned, inexact(x.dtype())));
}

}  // namespace ag::nn
