// Without a dtype, integers are int64 and floats are float32.
#pragma once

#include "anygpu/array.h"

namespace ag {

Array from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype,
                 const Where& device = {});

template <typename Element>
Array asarray(const std::vector<Element>& elements, const Shape& shape, const Where& device = {}) {
  return from_bytes(std::as_bytes(std::span(elements)), shape, dtype_of<Element>(), device);
}

template <typename Element>
Array asarray(const std::vector<Element>& elements) {
  return asarray(elements, {std::ssize(elements)});
}

Array full(const Shape& shape, const Array& value, std::optional<DType> dtype = {},
           const Where& device = {});
Array zeros(const Shape& shape, std::optional<DType> dtype = {}, const Where& device = {});
Array ones(const Shape& shape, std::optional<DType> dtype = {}, const Where& device = {});
Array zeros_like(const Array& x);
Array ones_like(const Array& x);

Array arange(const Array& start, const Array& stop, const Array& step = 1,
             std::optional<DType> dtype = {}, const Where& device = {});
Array linspace(double start, double stop, int64_t count, bool endpoint = true,
               std::optional<DType> dtype = {}, const Where& device = {});

// `k` names a diagonal; positive ones lie above the main one.
Array eye(int64_t rows, int64_t columns, int64_t k = 0, std::optional<DType> dtype = {},
          const Where& device = {});
Array tril(const Array& x, int64_t k = 0);
Array triu(const Array& x, int64_t k = 0);

}  // namespace ag
