#include "distributed/exchanges.h"

#include <algorithm>

#include "distributed/gradient_reducer.h"
#include "graph/call.h"
#include "graph/operators.h"

namespace anygpu::distributed {
namespace {

using Role = Callee::Role;

// Large enough to hide latency, and small enough that little remains to be sent when the backward
// pass ends.
constexpr int64_t kBucketBytes = int64_t{4} << 20;

TensorType token_type() {
  return {{1}, DType::uint8};
}

}  // namespace

Values Exchanges::sum(const Values& values) {
  for (const Value& value : values) {
    if (value.dtype() != DType::float32) {
      fail("replicas add up only float32, and not {}", value.dtype());
    }
  }
  return exchange(values, Collective::all_reduce);
}

Values Exchanges::mean(const Values& values) {
  Values means = sum(values);
  for (Value& value : means) value = value * (1.0 / replicas_);
  return means;
}

Values Exchanges::broadcast(const Values& values) {
  return exchange(values, Collective::broadcast);
}

Values Exchanges::exchange(const Values& values, Collective collective) {
  const OriginScope origin("exchange");
  const std::set distinct(values.begin(), values.end());
  Values by_age(distinct.begin(), distinct.end());
  std::erase_if(by_age, [](const Value& value) { return value.size() == 0; });
  if (by_age.empty()) return values;

  Values bucket;
  int64_t bytes = 0;
  for (const Value& value : by_age) {
    if (!bucket.empty() && bytes + value.type().bytes() > kBucketBytes) {
      send(std::exchange(bucket, {}), collective);
      bytes = 0;
    }
    bucket.push_back(value);
    bytes += value.type().bytes();
  }
  send(bucket, collective);

  const Values received = receive(by_age);
  Values results = values;
  for (Value& value : results) {
    if (value.size() > 0)
      value = received[std::ranges::lower_bound(by_age, value) - by_age.begin()];
  }
  return results;
}

void Exchanges::send(const Values& bucket, Collective collective) {
  Callee callee{.name = "send", .parameters = {}, .is_urgent = true};
  Values arguments = bucket;
  if (token_) arguments.push_back(token_);
  for (const Value& argument : arguments)
    callee.parameters.push_back({Role::read, argument.type()});
  callee.parameters.push_back({Role::write, token_type()});
  for (const Value& value : bucket) callee.own_bytes += value.type().bytes();
  callee.on_regions = [count = bucket.size(), collective](std::span<const Region> regions) {
    GradientReducer::current().send(regions.first(count), collective);
  };
  token_ = call(std::move(callee), std::move(arguments))[0];
}

Values Exchanges::receive(const Values& like) {
  Callee callee{.name = "receive", .parameters = {}};
  for (const Value& value : like) callee.parameters.push_back({Role::write, value.type()});
  callee.parameters.push_back({Role::write, token_type()});
  callee.parameters.push_back({Role::read, token_type()});
  callee.on_regions = [](std::span<const Region> regions) {
    GradientReducer::current().receive(regions);
  };
  Values results = call(std::move(callee), {token_});
  token_ = results.back();
  results.pop_back();
  return results;
}

}  // namespace anygpu::distributed
