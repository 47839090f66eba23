#include "graph/checks.h"

#include <bit>
#include <set>

#include <fmt/core.h>

#include "graph/operators.h"

namespace anygpu {
namespace {

Value make_check(const Value& x, const Value& evidence, CheckMessage message) {
  if (evidence.size() == 0) return x;
  return {
      op::Check{std::make_shared<const CheckMessage>(std::move(message))}, {x, evidence}, x.type()};
}

// A type of at least 32 bits that holds the same numbers.
DType widened(DType dtype) {
  if (size_of(dtype) >= 4) return dtype;
  return is_float(dtype) ? DType::float32 : DType::int32;
}

Value bits_of(const Value& x) {
  if (is_float(x.dtype())) return bitcast(x);
  return cast(x, size_of(x.dtype()) == 8 ? DType::uint64 : DType::uint32);
}

std::string number_text(uint64_t bits, DType dtype) {
  const auto low = static_cast<uint32_t>(bits);
  switch (dtype) {
    case DType::float32:
      return fmt::format("{}", std::bit_cast<float>(low));
    case DType::float64:
      return fmt::format("{}", std::bit_cast<double>(bits));
    case DType::int32:
      return std::to_string(static_cast<int32_t>(low));
    case DType::int64:
      return std::to_string(static_cast<int64_t>(bits));
    default:
      return std::to_string(bits);
  }
}

}  // namespace

std::string CheckMessage::text(uint64_t report) const {
  return start + (index_type ? number_text(report, *index_type) : "") + end;
}

Value checked(const Value& x, const Value& holds, std::string message) {
  return make_check(x, cast(logical_not(holds), DType::uint32), {std::move(message)});
}

// An index that is out of range is never 0, so its bits are both the flag and the number to show.
Value checked_indices(const Value& indices, const IndexRange& range, CheckMessage message) {
  const Value x = cast(indices, widened(indices.dtype()));
  Value is_valid = less(x, range.end);
  if (is_float(x.dtype()) || is_signed(x.dtype())) {
    is_valid = logical_and(is_valid, less_equal(range.first, x));
  }
  if (range.ignored) is_valid = logical_or(is_valid, equal(x, *range.ignored));
  message.index_type = x.dtype();
  return make_check(indices, where(is_valid, 0, bits_of(x)), std::move(message));
}

Values checks_among(const Values& nodes) {
  Values checks;
  std::set<Value> evidence;
  for (const Value& node : nodes) {
    if (node.is<op::Check>() && evidence.insert(node.input(1)).second) checks.push_back(node);
  }
  return checks;
}

Value report_of(const Value& check) {
  const OriginScope origin(check.origin());
  const Value& evidence = check.input(1);
  const Value largest = reduce(Reduction::max, reshape(evidence, {evidence.size()}), {0});
  return cast(reshape(largest, {}), DType::uint64);
}

Value reports_of(const Values& checks) {
  const auto report = [](const Value& check) { return reshape(report_of(check), {1}); };
  return concat(map_to_vector(checks, report), 0);
}

}  // namespace anygpu
