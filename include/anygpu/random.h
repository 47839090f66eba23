// A seed gives the same random bits on every device.
#pragma once

#include "anygpu/array.h"

namespace ag::random {

// Copies share one stream of numbers.
class Generator {
 public:
  explicit Generator(uint64_t seed, const Where& device = {});

  // A traced function, as in jit or scan, can use only a generator that it makes from a key.
  static Generator from_key(const Array& key);

  // Draws two uint32 words, from which from_key() starts another generator.
  Array key();

  Array uniform(const Array& low, const Array& high, const Shape& shape,
                DType dtype = DType::float32);
  Array normal(const Array& mean, const Array& deviation, const Shape& shape,
               DType dtype = DType::float32);
  Array truncated_normal(const Shape& shape, DType dtype = DType::float32);  // within 2 deviations
  Array integers(const Array& low, const Array& high, const Shape& shape,
                 DType dtype = DType::int64);
  Array bernoulli(const Array& chance, const Shape& shape);
  Array categorical(const Array& logits);  // an index along the last axis
  Array permutation(const Array& x, int axis = 0);

 private:
  struct Stream;
  explicit Generator(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}

  std::shared_ptr<Stream> stream_;
};

}  // namespace ag::random
