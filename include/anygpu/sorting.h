// Sorting is stable, and NaN counts as larger than any number.
#pragma once

#include <utility>

#include "anygpu/array.h"

namespace ag {

Array sort(const Array& x, int axis = -1, bool descending = false);
Array argsort(const Array& x, int axis = -1, bool descending = false);

// The k largest values in descending order, and their indices.
std::pair<Array, Array> top_k(const Array& x, int64_t k, int axis = -1);

// The index at which to insert each value into a sorted vector, before or after equal elements.
Array searchsorted(const Array& sorted, const Array& values, bool after_equals = false);

Array isin(const Array& x, const Array& candidates);

// The size of these results depends on the data, so they wait for the device.
Arrays nonzero(const Array& x);

struct Unique {
  Array values;   // sorted; each NaN counts as different
  Array indices;  // of their first occurrences, in the flattened array
  Array inverse_indices;
  Array counts;
};
Unique unique_all(const Array& x);

}  // namespace ag
