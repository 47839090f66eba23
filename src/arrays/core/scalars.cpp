#include "arrays/core/scalars.h"

#include <cmath>

#include "anygpu/array.h"
#include "arrays/core/trace.h"
#include "graph/operators.h"
#include "support/error.h"

namespace ag {
namespace {

// In two's complement.
uint64_t bits_of(const Number& number, DType dtype) {
  if (dtype == DType::boolean) return to_double(number) != 0 ? 1 : 0;
  if (const auto* real = std::get_if<double>(&number))
    return integer_bits(std::trunc(*real), dtype);
  return std::visit([](auto whole) { return static_cast<uint64_t>(whole); }, number);
}

Value constant(const Number& number, DType dtype) {
  const double real = to_double(number);
  if (!is_64_bit_integer(dtype) || std::fabs(real) < 0x1p53) return anygpu::full({}, real, dtype);
  const uint64_t bits = bits_of(number, dtype);
  const Value high = anygpu::full({}, static_cast<double>(bits >> 32U), DType::uint64);
  return cast(high * 0x1p32 + static_cast<double>(bits & UINT32_MAX), dtype);
}

template <typename Element>
Value host_scalar(Element element, DType dtype) {
  return leaf(std::make_shared<const HostScalar>(std::as_bytes(std::span(&element, 1))),
              {{}, dtype});
}

}  // namespace

double to_double(const Number& number) {
  return std::visit([](auto value) { return static_cast<double>(value); }, number);
}

bool fits(const Number& number, DType dtype) {
  if (!is_integer(dtype)) return true;
  if (const auto* whole = std::get_if<int64_t>(&number); whole != nullptr && dtype == DType::int64)
    return true;
  if (const auto* whole = std::get_if<uint64_t>(&number);
      whole != nullptr && is_64_bit_integer(dtype)) {
    return dtype == DType::uint64 || *whole <= INT64_MAX;
  }
  const double whole = std::trunc(to_double(number));
  return whole >= lowest_of(dtype) && whole < highest_of(dtype) + 1;
}

Number number_in(const Value& scalar) {
  const HostScalar& content = *content_of<HostScalar>(scalar);
  if (scalar.dtype() == DType::boolean) return content.as<bool>();
  if (scalar.dtype() == DType::int64) return content.as<int64_t>();
  if (scalar.dtype() == DType::uint64) return content.as<uint64_t>();
  return content.as<double>();
}

Value scalar(const Number& number, DType dtype) {
  if (!fits(number, dtype)) {
    anygpu::fail<OverflowError>(
        "{} does not fit into {}",
        std::visit([](auto value) { return fmt::format("{}", value); }, number), name_of(dtype));
  }
  if (Trace::is_within(Trace::Kind::compiled)) return constant(number, dtype);
  if (dtype == DType::float64) return host_scalar(to_double(number), dtype);
  if (is_float(dtype))
    return cast(host_scalar(static_cast<float>(to_double(number)), DType::float32), dtype);
  return host_scalar(bits_of(number, dtype), dtype);  // its low bytes come first
}

}  // namespace ag
