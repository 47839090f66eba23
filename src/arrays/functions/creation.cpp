#include "anygpu/creation.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "arrays/core/operation.h"

namespace ag {
namespace {

Array filled(const Shape& shape, double value, std::optional<DType> dtype, const Where& device) {
  anygpu::element_count(shape);
  return Operation({}, device).result(anygpu::full(shape, value, dtype.value_or(DType::float32)));
}

Number read_number(const Array& x) {
  if (const auto number = number_of(x)) return *number;
  refuse_if_differentiated(x, "arange");
  return is_float(x.dtype()) ? Number(x.item<double>()) : Number(x.item<int64_t>());
}

// It lies between two 64-bit integers.
Number whole_number(WideInteger value) {
  return value < 0 ? Number(static_cast<int64_t>(value)) : Number(static_cast<uint64_t>(value));
}

// In two's complement.
Value word(WideInteger value) {
  return scalar(static_cast<uint64_t>(value), DType::uint64);
}

// Rounded up, and 0 in place of a negative count.
WideInteger steps_over(WideInteger span, WideInteger stride) {
  if (stride < 0) return steps_over(-span, -stride);
  return span <= 0 ? 0 : (span + stride - 1) / stride;
}

// The float type in which to compute numbers of `dtype` up to the magnitude `largest`.
DType type_of_steps(const Operation& operation, DType dtype, double largest) {
  if (!is_integer(dtype)) return at_least_float32(real_type(dtype));
  if (operation.runner().info().has_float64) return DType::float64;
  if (largest <= kLargestFloat32Integer) return DType::float32;
  fail<TypeError>("{} has no float64, which integers up to {} need here. Use arange with integers",
                  describe(operation.runner().info()), largest);
}

// How far each element lies above the diagonal `k`.
Value height_above(const Shape& shape, int64_t k) {
  const int64_t reach = std::clamp(k, -shape[shape.size() - 2], shape.back());
  return anygpu::iota(shape, -1) - anygpu::iota(shape, -2) - as_double(reach);
}

}  // namespace

Array from_bytes(std::span<const std::byte> bytes, const Shape& shape, DType dtype,
                 const Where& device) {
  const anygpu::TensorType type{shape, dtype};
  if (std::ssize(bytes) != type.bytes()) {
    fail("a {} array has {} bytes, not {}", to_string(type), type.bytes(), bytes.size());
  }
  if (bytes.empty()) return zeros(shape, dtype, device);
  Operation operation({}, device);
  if (shape.empty() && !is_complex(dtype))
    return operation.result(leaf(std::make_shared<const HostScalar>(bytes), type));
  operation.runner().materialize_if_memory_has_grown();
  return operation.result(operation.runner().upload(bytes, type));
}

Array full(const Shape& shape, const Array& value, std::optional<DType> dtype,
           const Where& device) {
  anygpu::element_count(shape);
  Operation operation({value}, device);
  return operation.result(broadcast_to(operation.value(value, dtype), shape));
}

Array zeros(const Shape& shape, std::optional<DType> dtype, const Where& device) {
  return filled(shape, 0, dtype, device);
}

Array ones(const Shape& shape, std::optional<DType> dtype, const Where& device) {
  return filled(shape, 1, dtype, device);
}

Array zeros_like(const Array& x) {
  return zeros(x.shape(), x.dtype(), x.device());
}

Array ones_like(const Array& x) {
  return ones(x.shape(), x.dtype(), x.device());
}

Array arange(const Array& start, const Array& stop, const Array& step, std::optional<DType> dtype,
             const Where& device) {
  const std::array numbers = {read_number(start), read_number(stop), read_number(step)};
  const double first = to_double(numbers[0]);
  const double last = to_double(numbers[1]);
  const double stride = to_double(numbers[2]);
  const bool is_whole =
      std::ranges::all_of(numbers, [](const Number& x) { return !!to_integer(x); });
  const auto whole = [&](size_t i) { return *to_integer(numbers[i]); };
  // As in NumPy, floats decide in float64 whether the last step still counts.
  double steps = std::ceil((last - first) / stride);
  if (stride == 0 || std::isnan(steps))
    fail("arange: cannot go from {} to {} by steps of {}", first, last, stride);
  if (is_whole) steps = static_cast<double>(steps_over(whole(1) - whole(0), whole(2)));
  if (steps > anygpu::kMaxElements) fail<TooLarge>("arange: {} elements are too many", steps);
  const Shape shape = {static_cast<int64_t>(std::max(steps, 0.0))};
  const DType wanted = dtype.value_or(is_whole ? DType::int64 : DType::float32);

  Operation operation({start, stop, step}, device);
  if (first == 0 && stride == 1 && fits(std::max<int64_t>(shape[0] - 1, 0), wanted)) {
    return operation.result(anygpu::iota(shape, 0, wanted));
  }
  if (is_whole && is_integer(wanted) && shape[0] > 0) {
    for (const WideInteger end : {whole(0), whole(0) + (shape[0] - 1) * whole(2)})
      scalar(whole_number(end), wanted);
    const Value places = anygpu::iota(shape, 0, DType::uint64);
    return operation.result(
        cast(word(whole(0)) + places * word(shape[0] > 1 ? whole(2) : 0), wanted));
  }
  const DType wide = type_of_steps(operation, wanted, std::max(std::abs(first), std::abs(last)));
  const Value offsets = anygpu::iota(shape, 0, wide) * scalar(shape[0] > 1 ? stride : 0.0, wide);
  return operation.result(cast(scalar(first, wide) + offsets, wanted));
}

// Each half is measured from its own end, so that both ends are exact.
Array linspace(double start, double stop, int64_t count, bool endpoint, std::optional<DType> dtype,
               const Where& device) {
  if (count < 0) fail("linspace: cannot give {} numbers", count);
  const DType wanted = dtype.value_or(DType::float32);
  const double gaps = as_double(std::max<int64_t>(endpoint ? count - 1 : count, 1));
  Operation operation({}, device);
  const DType wide = type_of_steps(operation, wanted, std::max(std::abs(start), std::abs(stop)));
  const double limit = wide == DType::float64 ? std::numeric_limits<double>::max()
                                              : std::numeric_limits<float>::max();
  const Value step = scalar(std::clamp(stop / gaps - start / gaps, -limit, limit), wide);
  const Value place = anygpu::iota({count}, 0, wide);
  const Value line = where(less_equal(place, gaps / 2), scalar(start, wide) + place * step,
                           scalar(stop, wide) - (gaps - place) * step);
  return operation.result(cast(is_inexact(wanted) ? line : floor(line), wanted));
}

Array eye(int64_t rows, int64_t columns, int64_t k, std::optional<DType> dtype,
          const Where& device) {
  anygpu::element_count({rows, columns});
  Operation operation({}, device);
  return operation.result(
      cast(equal(height_above({rows, columns}, k), 0), dtype.value_or(DType::float32)));
}

Array tril(const Array& x, int64_t k) {
  require_matrices("tril", x);
  return apply({x}, [&](const Values& v) {
    return where(less_equal(height_above(x.shape(), k), 0), v[0], 0);
  });
}

Array triu(const Array& x, int64_t k) {
  require_matrices("triu", x);
  return apply(
      {x}, [&](const Values& v) { return where(less(height_above(x.shape(), k), 0), 0, v[0]); });
}

}  // namespace ag
