#include "arrays/core/scalars.h"

#include <cmath>

#include "anygpu/array.h"
#include "arrays/core/trace.h"
#include "graph/complex.h"
#include "graph/operators.h"
#include "support/error.h"
#include "support/overloaded.h"

namespace ag {
namespace {

// In two's complement.
uint64_t bits_of(const Number& number, DType dtype) {
  if (dtype == DType::boolean) return to_double(number) != 0 ? 1 : 0;
  if (const auto* real = std::get_if<double>(&number))
    return integer_bits(std::trunc(*real), dtype);
  if (const auto* whole = std::get_if<int64_t>(&number)) return static_cast<uint64_t>(*whole);
  if (const auto* whole = std::get_if<uint64_t>(&number)) return *whole;
  return std::get<bool>(number) ? 1 : 0;
}

std::string text_of(const Number& number) {
  if (const auto* whole = std::get_if<int64_t>(&number)) return std::to_string(*whole);
  if (const auto* whole = std::get_if<uint64_t>(&number)) return std::to_string(*whole);
  return fmt::format("{}", to_double(number));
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
  const auto of_complex = [](std::complex<double> z) { return z.imag() == 0 ? z.real() : NAN; };
  return std::visit(anygpu::Overloaded{of_complex, [](auto x) { return static_cast<double>(x); }},
                    number);
}

std::optional<WideInteger> to_integer(const Number& number) {
  if (const auto* whole = std::get_if<int64_t>(&number)) return *whole;
  if (const auto* whole = std::get_if<uint64_t>(&number)) return *whole;
  if (const auto* truth = std::get_if<bool>(&number)) return *truth;
  return std::nullopt;
}

bool is_less(const Number& a, const Number& b) {
  const std::optional<WideInteger> first = to_integer(a);
  const std::optional<WideInteger> second = to_integer(b);
  return first && second ? *first < *second : to_double(a) < to_double(b);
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
  if (is_complex(scalar.dtype())) return content.as<std::complex<double>>();
  return content.as<double>();
}

Value scalar(const Number& number, DType dtype) {
  const auto* z = std::get_if<std::complex<double>>(&number);
  if (is_complex(dtype)) {
    if (z == nullptr) return cast(scalar(number, real_type(dtype)), dtype);
    const Value real = scalar(z->real(), real_type(dtype));
    return make_complex(real, scalar(z->imag(), real_type(dtype)));
  }
  if (z != nullptr && dtype != DType::boolean)
    anygpu::fail<TypeError>("a complex number would lose its imaginary part as {}", dtype);
  if (!fits(number, dtype))
    anygpu::fail<OverflowError>("{} does not fit into {}", text_of(number), dtype);
  if (Trace::is_within(Trace::Kind::compiled)) return constant(number, dtype);
  if (dtype == DType::float64) return host_scalar(to_double(number), dtype);
  if (is_float(dtype))
    return cast(host_scalar(static_cast<float>(to_double(number)), DType::float32), dtype);
  return host_scalar(bits_of(number, dtype), dtype);  // its low bytes come first
}

}  // namespace ag
