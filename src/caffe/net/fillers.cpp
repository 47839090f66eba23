#include "caffe/net/fillers.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "ops/arrays.h"
#include "os/machine.h"
#include "support/error.h"
#include "support/integers.h"
#include "support/parallel.h"

namespace anygpu::caffe {
namespace {

using Filler = proto::FillerParameter;

// Every random filler is offset + scale * (a standard uniform or normal number).
struct Distribution {
  bool is_normal = false;
  double offset = 0;
  double scale = 1;
  double density = 1;  // the share of elements that are not zeroed
  bool rows_sum_to_one = false;
};

int64_t size_or_one(const Shape& shape, size_t axis) {
  return axis < shape.size() ? shape[axis] : 1;
}

double fan(const Filler& filler, const Shape& shape) {
  const auto count = static_cast<double>(element_count(shape));
  const double in = count / static_cast<double>(size_or_one(shape, 0));
  const double out = count / static_cast<double>(size_or_one(shape, 1));
  if (filler.variance_norm() == Filler::AVERAGE) return (in + out) / 2;
  return filler.variance_norm() == Filler::FAN_OUT ? out : in;
}

Distribution distribution_of(const Filler& filler, const Shape& shape) {
  const std::string& type = filler.type();
  if (type == "gaussian") {
    if (!(filler.std() > 0)) fail("a gaussian filler's std must be above 0");
    const auto rows = static_cast<double>(size_or_one(shape, 0));
    return {true, filler.mean(), filler.std(), filler.sparse() < 0 ? 1 : filler.sparse() / rows};
  }
  if (filler.sparse() != -1) fail("only the gaussian filler can be sparse");
  if (type == "uniform") {
    if (filler.min() > filler.max()) fail("a uniform filler's min must not be above its max");
    return {false, filler.min(), filler.max() - filler.min()};
  }
  if (type == "xavier") {
    const double limit = std::sqrt(3 / fan(filler, shape));
    return {false, -limit, 2 * limit};
  }
  if (type == "msra") return {true, 0, std::sqrt(2 / fan(filler, shape))};
  if (type == "positive_unitball") return {.rows_sum_to_one = true};
  fail(
      "unknown filler \"{}\"; use constant, uniform, gaussian, xavier, msra, positive_unitball or "
      "bilinear",
      type);
}

// The standard library's distributions differ between systems, and a seed should not.
class Stream {
 public:
  explicit Stream(uint64_t seed) : bits_(seed) {}

  double uniform() { return static_cast<double>(bits_() >> 11U) * 0x1p-53; }

  // Marsaglia's polar method, which makes two numbers from a point in the unit disc.
  double normal() {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    for (;;) {
      const uint64_t bits = bits_();
      const int64_t x = static_cast<int32_t>(bits) | 1;
      const int64_t y = static_cast<int32_t>(bits >> 32U) | 1;
      const double square = static_cast<double>(x * x + y * y) * 0x1p-62;
      if (square >= 1) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square) * 0x1p-31;
      spare_ = static_cast<double>(y) * scale;
      return static_cast<double>(x) * scale;
    }
  }

 private:
  std::mt19937_64 bits_;
  double spare_ = 0;
  bool has_spare_ = false;
};

std::vector<float> sample(const Distribution& from, const Shape& shape, std::mt19937_64& random) {
  // Each block has a stream of its own, so the number of threads does not matter.
  constexpr int64_t kBlock = 1 << 16;
  std::vector<float> values(element_count(shape));
  std::vector<uint64_t> seeds(ceil_div(std::ssize(values), kBlock));
  std::ranges::generate(seeds, std::ref(random));
  parallel_for(seeds.size(), os::usable_processors(), [&](size_t block) {
    Stream stream(seeds[block]);
    const size_t end = std::min<size_t>((block + 1) * kBlock, values.size());
    for (size_t i = block * kBlock; i < end; ++i) {
      if (from.density < 1 && stream.uniform() >= from.density) continue;
      const double standard = from.is_normal ? stream.normal() : stream.uniform();
      values[i] = static_cast<float>(from.offset + from.scale * standard);
    }
  });
  if (from.rows_sum_to_one) {
    const int64_t length = std::ssize(values) / size_or_one(shape, 0);
    for (auto row = values.begin(); row != values.end(); row += length) {
      const auto sum = static_cast<float>(std::accumulate(row, row + length, 0.0));
      std::for_each(row, row + length, [&](float& value) { value /= sum; });
    }
  }
  return values;
}

std::vector<float> bilinear_kernels(const Shape& shape) {
  if (shape.size() != 4 || shape[2] != shape[3]) {
    fail("the bilinear filler needs square 2-D filters, not {}", to_string(shape));
  }
  const int64_t side = shape[3];
  const double center = static_cast<double>(side - 1) / 2;
  const double reach = std::ceil(static_cast<double>(side) / 2);
  const auto tent = [&](int64_t at) {
    return 1 - std::abs(static_cast<double>(at) - center) / reach;
  };
  std::vector<float> values(element_count(shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = static_cast<float>(tent(i % side) * tent(i / side % side));
  }
  return values;
}

}  // namespace

Filler constant_filler(float value) {
  Filler filler;
  filler.set_value(value);
  return filler;
}

bool is_random(const Filler& filler) {
  return filler.type() != "constant" && filler.type() != "bilinear";
}

std::vector<float> fill(const Filler& filler, const Shape& shape, std::mt19937_64& random) {
  if (is_random(filler)) return sample(distribution_of(filler, shape), shape, random);
  if (filler.type() == "bilinear") return bilinear_kernels(shape);
  std::vector<float> values(element_count(shape), filler.value());
  return values;
}

Value draw(const Filler& filler, const Shape& shape, const RandomKey& key) {
  const Distribution from = distribution_of(filler, shape);
  Value values = (from.is_normal ? random_normal : random_uniform)(key.derive(0), shape);
  values = from.offset + from.scale * values;
  if (from.density < 1) {
    values = where(less(random_uniform(key.derive(1), shape), from.density), values, 0);
  }
  if (!from.rows_sum_to_one) return values;
  return values / (shape.empty() ? values : sum(values, other_axes(values, 0)));
}

}  // namespace anygpu::caffe
