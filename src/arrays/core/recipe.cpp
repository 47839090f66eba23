#include "arrays/core/recipe.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "device/debugging.h"

namespace ag {
namespace {

void print_times(const std::vector<anygpu::LaunchTime>& launches) {
  double total = 0;
  for (const auto& [name, origins, seconds, kernel_count, cost] : launches) {
    total += seconds;
    fmt::print(stderr, "times: {:9.4f} ms {:8.1f} GB/s {:7.2f} TFLOP/s  {}", seconds * 1e3,
               static_cast<double>(cost.bytes) / seconds / 1e9,
               static_cast<double>(cost.flops) / seconds / 1e12, name);
    for (const anygpu::ProductShape& shape : cost.products) {
      fmt::print(stderr, " {}x{}x{}x{}", shape.batch, shape.rows, shape.columns, shape.depth);
    }
    fmt::print(stderr, "\n");
  }
  fmt::print(stderr, "times: {:9.4f} ms in {} launches\n", total * 1e3, launches.size());
}

}  // namespace

Recipe::Recipe(anygpu::Device& device, const Values& inputs, const Values& outputs,
               anygpu::Precision precision) {
  if (is_debugged(anygpu::Debug::graph)) fmt::print(stderr, "{}\n", describe_graph(outputs));
  std::vector<anygpu::Port> ports;
  for (const Value& input : inputs) ports.push_back({input, {}});
  for (const Value& output : outputs) {
    ports.push_back({{}, output});
    output_types_.push_back(output.type());
  }
  const anygpu::Plan plan = plan_ports(device, ports, precision);

  // It is loaded on stand-ins, which only say which slots share a buffer.
  std::vector<anygpu::Address> addresses(ports.size());
  for (anygpu::Address& address : addresses) address.buffer = device.allocate(0);
  std::vector<std::shared_ptr<anygpu::Buffer>> slabs(plan.slab_bytes.size());
  for (auto& slab : slabs) slab = device.allocate(0);
  add_temporaries(addresses, plan, slabs);
  const anygpu::Placement placement = placement_of(plan, addresses);
  for (const auto& buffer : std::span(placement.buffers).subspan(ports.size())) {
    slab_bytes_.push_back(plan.slab_bytes[std::ranges::find(slabs, buffer) - slabs.begin()]);
  }
  loaded_.executable = device.load(plan, addresses);
  is_to_be_timed_ = is_debugged(anygpu::Debug::times);
  if (is_to_be_timed_) {
    loaded_.kernel_costs = kernel_costs(plan);
    loaded_.itinerary = anygpu::Itinerary(plan.repetitions);
  }
}

Values Recipe::run(Pool& pool, std::vector<anygpu::Buffer*> buffers) {
  Values results;
  for (const anygpu::TensorType& type : output_types_) {
    auto stored = std::make_shared<const Stored>(pool, type.bytes());
    buffers.push_back(stored->lease.buffer().get());
    results.push_back(leaf(std::move(stored), type));
  }
  std::vector<Pool::Lease> slabs;
  for (const int64_t bytes : slab_bytes_)
    buffers.push_back(slabs.emplace_back(pool, bytes).buffer().get());
  loaded_.executable->rebind(buffers);
  if (std::exchange(is_to_be_timed_, false)) print_times(loaded_.profile());
  loaded_.executable->run();
  return results;
}

}  // namespace ag
