#include "anygpu/creation.h"
#include "anygpu/transforms.h"
#include "arrays/core/operation.h"
#include "arrays/core/trace.h"
#include "autodiff/branches.h"
#include "graph/complex.h"

namespace ag {
namespace {

// Outside these traces every array is concrete, so the host can branch on it.
bool must_stay_on_device() {
  return Trace::is_within(Trace::Kind::loop);
}

void check_condition(const Array& condition) {
  if (condition.size() != 1)
    fail<TypeError>("a condition has one element, not the shape {}", condition.shape());
}

bool holds(const Array& condition) {
  check_condition(condition);
  const auto number = number_of(condition);
  return number ? to_double(*number) != 0 : condition.item<bool>();
}

// Converts between a user function's arrays and the graph's values, on one device.
class Caller {
 public:
  explicit Caller(const Arrays& operands)
      : device_(device_among(operands)),
        lock_(device_ ? Internals::runner(*device_).mutex() : nullptr) {}

  Arrays arrays(const Values& values) const { return Operation({}, device_).results(values); }
  Values values(const Arrays& arrays) const { return Operation(arrays, device_).values(arrays); }
  Arrays finished(const Values& values) const { return Operation({}, device_).finished(values); }

  Value condition(const Array& x) const {
    check_condition(x);
    return reshape(cast(values({x})[0], DType::boolean), {});
  }

 private:
  Where device_;
  Lock lock_;
};

}  // namespace

Scanned scan(const std::function<Scanned(const Arrays& carries, const Arrays& slices)>& step,
             const Arrays& initial, const Arrays& sequences, std::optional<int64_t> length,
             bool reverse) {
  const Caller caller(anygpu::concatenated(initial, sequences));
  const Values starts = caller.values(initial);
  const Values rows = caller.values(sequences);
  Values given;  // by one step
  const auto on_values = [&](const Values& carries, const Values& slices) {
    const Trace trace(Trace::Kind::loop);
    const Scanned next = step(caller.arrays(without_pairs(carries, starts)),
                              caller.arrays(without_pairs(slices, rows)));
    given = caller.values(next.outputs);
    return anygpu::Scanned{with_pairs(caller.values(next.carries)), with_pairs(given)};
  };
  const auto [carries, outputs] =
      anygpu::scan(on_values, with_pairs(starts), with_pairs(rows), {reverse, length});
  const Arrays arrays =
      caller.finished(concatenated(without_pairs(carries, starts), without_pairs(outputs, given)));
  const auto cut = arrays.begin() + std::ssize(initial);
  return {{arrays.begin(), cut}, {cut, arrays.end()}};
}

Arrays while_loop(const ScalarFunction& condition, const Function& step, Arrays carries) {
  if (!must_stay_on_device()) {
    const Where device = device_among(carries);
    for (Array& carry : carries) carry = full(carry.shape(), carry, {}, device);
    while (holds(condition(carries))) carries = step(carries);
    return carries;
  }
  const Caller caller(carries);
  const Values starts = caller.values(carries);
  const auto traced_condition = [&](const Values& values) {
    const Trace trace(Trace::Kind::loop);
    return caller.condition(condition(caller.arrays(without_pairs(values, starts))));
  };
  const auto traced_step = [&](const Values& values) {
    const Trace trace(Trace::Kind::loop);
    return with_pairs(caller.values(step(caller.arrays(without_pairs(values, starts)))));
  };
  return caller.arrays(
      without_pairs(anygpu::while_loop(traced_condition, traced_step, with_pairs(starts)), starts));
}

Arrays cond(const Array& condition, const std::function<Arrays()>& if_true,
            const std::function<Arrays()>& if_false) {
  if (!must_stay_on_device() || number_of(condition))
    return holds(condition) ? if_true() : if_false();
  const Caller caller({condition});
  const auto traced = [&](const std::function<Arrays()>& branch) {
    return [&caller, &branch] {
      const Trace trace(Trace::Kind::loop);
      return caller.values(branch());
    };
  };
  return caller.arrays(
      anygpu::cond(caller.condition(condition), traced(if_true), traced(if_false)));
}

}  // namespace ag
