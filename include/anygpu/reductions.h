#pragma once

#include "anygpu/array.h"

namespace ag {

// Integers are summed and multiplied in 64 bits, unless a dtype says otherwise.
Array sum(const Array& x, const Axes& axis = {}, bool keepdims = false,
          std::optional<DType> dtype = {});
Array prod(const Array& x, const Axes& axis = {}, bool keepdims = false,
           std::optional<DType> dtype = {});

Array max(const Array& x, const Axes& axis = {}, bool keepdims = false);
Array min(const Array& x, const Axes& axis = {}, bool keepdims = false);
Array mean(const Array& x, const Axes& axis = {}, bool keepdims = false);
Array median(const Array& x, const Axes& axis = {}, bool keepdims = false);
Array logsumexp(const Array& x, const Axes& axis = {}, bool keepdims = false);
Array all(const Array& x, const Axes& axis = {}, bool keepdims = false);
Array any(const Array& x, const Axes& axis = {}, bool keepdims = false);
Array count_nonzero(const Array& x, const Axes& axis = {}, bool keepdims = false);

// A tie goes to the first index, and a NaN wins over every number.
Array argmax(const Array& x, const Axes& axis = {}, bool keepdims = false);
Array argmin(const Array& x, const Axes& axis = {}, bool keepdims = false);

// The sum of squares is divided by the count minus `correction`.
Array var(const Array& x, const Axes& axis = {}, bool keepdims = false, double correction = 0);
Array stddev(const Array& x, const Axes& axis = {}, bool keepdims = false, double correction = 0);

// Without an axis, these work on the flattened array.
Array cumulative_sum(const Array& x, std::optional<int> axis = {}, std::optional<DType> dtype = {},
                     bool include_initial = false);
Array cumulative_prod(const Array& x, std::optional<int> axis = {}, std::optional<DType> dtype = {},
                      bool include_initial = false);

Array diff(const Array& x, int n = 1, int axis = -1);

}  // namespace ag
