#include "arrays/core/recipe.h"

#include <algorithm>

#include <fmt/core.h>

#include "device/debugging.h"
#include "runtime/loading.h"

namespace ag {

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
  executable_ = device.load(plan, addresses);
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
  executable_->rebind(buffers);
  executable_->run();
  return results;
}

}  // namespace ag
