#include "arrays/functions/checks.h"

#include "arrays/core/bounds.h"
#include "graph/checks.h"

namespace ag {
namespace {

std::string in_layer() {
  const std::string& layer = anygpu::OriginScope::current();
  return layer.empty() ? "" : fmt::format(", in layer \"{}\"", layer);
}

// Computes the arrays, and calls `visit` with each one's device and check status.
void visit_statuses(const Arrays& arrays, const std::function<void(Runner&, CheckStatus&)>& visit) {
  eval(arrays);
  for (const Array& x : arrays) {
    const Cell& cell = *Internals::of(x).cell;
    if (cell.runner() == nullptr) continue;
    const Lock lock(cell.mutex());
    const bool is_stored = content_of<Stored>(cell.value()) != nullptr;
    const Value stored = is_stored ? cell.value() : cell.runner()->evaluate({cell.value()})[0];
    visit(*cell.runner(), content_of<Stored>(stored)->status);
  }
}

}  // namespace

Value checked_indices(const Value& indices, const IndexUse& use) {
  if (indices.size() == 0) return indices;
  const anygpu::IndexRange range{use.counts_from_end ? -use.size : 0, use.size};
  const auto is_valid = [&](double index) {
    return index >= as_double(range.first) && index < as_double(range.end);
  };
  const Bounds bounds = bounds_of(indices);
  if (is_valid(bounds.least) && is_valid(bounds.most)) return indices;

  anygpu::CheckMessage message{fmt::format("{}: {} ", use.operation, use.noun),
                               fmt::format(" is out of range for size {}{}", use.size, in_layer())};
  // Traced code may be in a branch that is never taken, so it must not fail here.
  if (bounds.are_reached && !Trace::is_within(Trace::Kind::loop)) {
    const double worst = is_valid(bounds.most) ? bounds.least : bounds.most;
    fail<IndexError>("{}{:.0f}{}", message.start, worst, message.end);
  }
  if (use.size == 0) fail<IndexError>("{}: every {}{}", use.operation, use.noun, message.end);
  return anygpu::checked_indices(indices, range, std::move(message));
}

Array check_indices(const Array& indices, const IndexUse& use) {
  return apply({indices}, [&](const Values& v) { return checked_indices(v[0], use); });
}

Value normalized_indices(Operation& operation, const Array& indices, std::string_view function,
                         int64_t size) {
  if (!is_integer(indices.dtype())) {
    fail<IndexError>("{}: indices are integers, not {}", function, indices.dtype());
  }
  const Value given = checked_indices(operation.value(indices), {function, size, true});
  const Value index = cast(given, DType::int32);
  return is_signed(given.dtype()) ? where(less(index, 0), index + as_double(size), index) : index;
}

Array check(const Array& value, const Array& holds, const std::string& message) {
  Operation operation({value, holds});
  const Value truths = operation.value(holds, DType::boolean);
  return operation.result(checked(operation.value(value), truths, message + in_layer()));
}

void verify(const Arrays& arrays) {
  visit_statuses(arrays, [](Runner& runner, const CheckStatus& status) { runner.verify(status); });
}

std::optional<Array> all_pass(const Arrays& arrays) {
  Operation operation(arrays);
  const Values checks = checks_among(topological_order(operation.values(arrays)));
  if (checks.empty()) return std::nullopt;
  return operation.result(reshape(equal(max(reports_of(checks), {0}), 0), {}));
}

std::optional<size_t> argument_behind(const Array& x, const Arrays& arguments) {
  namespace op = anygpu::op;
  const auto keeps_elements = [](const Value& node) {
    return node.is<op::Reshape, op::Transpose>() ||
           (node.op() == anygpu::Op(op::Map{ScalarOp::cast}) && size_of(node.dtype()) >= 4);
  };
  Operation operation({x});
  Value source = operation.value(x);
  while (keeps_elements(source)) source = Value(source.input(0));
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Cell& cell = *Internals::of(arguments[i]).cell;
    if (cell.value() == source && cell.scope() == Trace::scope()) return i;
  }
  return std::nullopt;
}

void PendingChecks::take(const Arrays& arrays) {
  for (; !statuses_.empty(); statuses_.pop_front()) {
    const Lock lock(statuses_.front().first->mutex());
    if (!statuses_.front().second.has_passed()) break;
  }
  visit_statuses(arrays, [&](Runner& runner, CheckStatus& status) {
    if (!status.has_passed()) statuses_.emplace_back(&runner, std::exchange(status, {}));
  });
}

void PendingChecks::verify() {
  for (const auto& [runner, status] : std::exchange(statuses_, {})) {
    const Lock lock(runner->mutex());
    runner->verify(status);
  }
}

}  // namespace ag
