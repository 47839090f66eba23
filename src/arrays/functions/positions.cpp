#include "arrays/functions/positions.h"

namespace ag {
namespace {

std::optional<std::pair<double, double>> known_extremes(Value x) {
  while (x.is<anygpu::op::Reshape, anygpu::op::Broadcast>()) x = Value(x.input(0));
  if (const auto* stored = content_of<Stored>(x)) return stored->extremes;
  const auto* scalar = content_of<HostScalar>(x);
  if (scalar == nullptr || x.dtype() != DType::int64) return std::nullopt;
  return std::pair(real(scalar->as<int64_t>()), real(scalar->as<int64_t>()));
}

}  // namespace

Value positions_in(Operation& operation, const Array& indices, int64_t extent) {
  if (!is_integer(indices.dtype())) {
    fail<IndexError>("positions are integers, not {}", name_of(indices.dtype()));
  }
  const Value given = operation.value(indices);
  if (given.size() > 0 && extent == 0) fail<IndexError>("an empty axis has no positions");
  if (const auto known = known_extremes(given); known && given.size() > 0) {
    if (known->first < -real(extent) || known->second >= real(extent)) {
      fail<IndexError>("index {} is out of bounds for an axis of size {}",
                       known->second >= real(extent) ? known->second : known->first, extent);
    }
  }
  const Value wide = size_of(given.dtype()) < 4 ? cast(given, DType::int32) : given;
  if (!is_signed(wide.dtype())) return cast(minimum(wide, real(extent)), DType::int32);
  const Value from_start = where(less(wide, 0), wide + real(extent), wide);
  return cast(minimum(maximum(from_start, -1), real(extent)), DType::int32);
}

}  // namespace ag
