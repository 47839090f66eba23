#pragma once

#include <compare>
#include <cstdint>

#include "graph/precision.h"

namespace anygpu {

// `batch` products of a [rows, depth] and a [depth, columns] matrix.
struct ProductShape {
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  Precision precision = Precision::fp32;

  auto operator<=>(const ProductShape&) const = default;
};

// `outputs` results, each over `terms` values.
struct ReduceShape {
  int64_t outputs = 1;
  int64_t terms = 1;
  bool terms_adjacent = true;  // in memory; otherwise neighbouring outputs read neighbours

  bool operator==(const ReduceShape&) const = default;
};

struct AttentionShape {
  int64_t batch = 1;
  int64_t heads = 1;
  int64_t key_heads = 1;
  int64_t queries = 1;
  int64_t keys = 1;
  int64_t features = 1;
  int64_t value_features = 1;

  int64_t scores() const { return batch * heads * queries * keys; }
  bool operator==(const AttentionShape&) const = default;
};

// What the compiler needs to know about a device.
class Target {
 public:
  virtual ~Target() = default;

  virtual int64_t max_buffer_bytes() const = 0;

  // Whether convolutions need their padding in memory, so that they can read without checking
  // bounds.
  virtual bool pads_convolutions() const { return false; }

  // The multiple to which convolutions pad a small number of channels, to load them as vectors.
  virtual int64_t channel_multiple(Precision) const { return 1; }

  // The same for the rows of a large matrix product.
  virtual int64_t row_multiple(Precision) const { return 1; }

  // The channels up to which a filter gradient is faster with several groups merged into one.
  virtual int64_t narrowest_group(Precision) const { return 1; }

  // Whether a convolution is faster as these `products`, between Winograd's transforms.
  virtual bool prefers_winograd(const ProductShape& /*direct*/,
                                const ProductShape& /*products*/) const {
    return false;
  }

  // Whether an input gradient is faster as this `product`, which gives the gradient of each window.
  virtual bool prefers_col2im(const ProductShape& /*direct*/,
                              const ProductShape& /*product*/) const {
    return false;
  }

  // Whether pooling and depthwise convolutions are faster as op::Stencil than as fused reductions.
  virtual bool has_stencil_loops() const { return false; }

  // Whether a product with one row or one column is faster as a reduction.
  virtual bool reduces_vector_products() const { return false; }

  // Whether attention is faster as one kernel than as products and a softmax. Very few queries
  // would leave most rows of a tile, or lanes of a vector, empty. Their scores are few anyway.
  virtual bool fuses_attention(const AttentionShape& shape) const { return shape.queries > 4; }

  // From how many elements on, computing an activation function again beats storing its result. On
  // a CPU that is where a tensor outgrows the caches.
  virtual int64_t elements_worth_recomputing() const { return int64_t{1} << 21; }

  // Whether reading a concatenation takes the time of reading all its parts, as in an interpreter.
  virtual bool reads_every_part() const { return false; }

  // Whether each new shape costs a driver's compilation.
  virtual bool compiles_kernels() const { return false; }

  // Split-K: the number of parts into which a long sum is split, to keep the device busy.
  virtual int64_t splits(const ProductShape& shape) const = 0;
  virtual int64_t splits(const ReduceShape& shape) const = 0;
};

}  // namespace anygpu
