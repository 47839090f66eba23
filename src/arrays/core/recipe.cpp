#include "arrays/core/recipe.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "device/debugging.h"
#include "runtime/check_log.h"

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

Recipe::Recipe(anygpu::Device& device, Pool& pool, const Values& inputs, const Values& outputs,
               anygpu::Precision precision) {
  if (is_debugged(anygpu::Debug::graph)) fmt::print(stderr, "{}\n", describe_graph(outputs));
  std::vector<anygpu::Port> ports;
  for (const Value& input : inputs) ports.push_back({input, {}});
  for (const Value& output : outputs) {
    ports.push_back({{}, output});
    output_types_.push_back(output.type());
  }
  const Values nodes = topological_order(outputs);
  graph_ = std::make_shared<CheckedGraph>(inputs, nodes, outputs);
  if (graph_->check_count() > 0) {
    const Value reports = reports_of(checks_among(nodes));
    ports.push_back({{}, reports});
    ports.push_back(logging_port(reports));
    const std::vector<std::byte> zeros(reports.type().bytes());
    device.write({graph_->log.emplace(pool, std::ssize(zeros)).buffer(), 0}, zeros);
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
    loaded_.itinerary = anygpu::LoopSchedule(plan.repetitions);
  }
}

// Null if no check is at stake.
std::shared_ptr<CheckedRun> Recipe::start_run(const Values& inputs, Pool& pool) const {
  const auto verdict_of = [](const Value& x) -> const Verdict& {
    return content_of<Stored>(x)->verdict;
  };
  if (!graph_->log && std::ranges::all_of(inputs, &Verdict::has_passed, verdict_of)) return nullptr;
  auto run = std::make_shared<CheckedRun>();
  run->graph = graph_;
  if (graph_->log) run->reports.emplace(pool, graph_->check_count() * sizeof(uint64_t));
  std::ranges::transform(inputs, std::back_inserter(run->inputs), verdict_of);
  return run;
}

Values Recipe::run(const Values& inputs, Pool& pool, OpenRuns& open_runs) {
  const std::shared_ptr<CheckedRun> checked = start_run(inputs, pool);
  std::vector<anygpu::Buffer*> buffers;
  for (const Value& input : inputs) {
    buffers.push_back(content_of<Stored>(input)->lease.buffer().get());
  }
  Values results;
  for (const anygpu::TensorType& type : output_types_) {
    auto stored = std::make_shared<const Stored>(pool, type.bytes());
    stored->verdict = {checked, results.size()};
    buffers.push_back(stored->lease.buffer().get());
    results.push_back(leaf(std::move(stored), type));
  }
  if (checked && checked->reports && graph_->log) {
    buffers.insert(buffers.end(), {checked->reports->buffer().get(), graph_->log->buffer().get()});
  }
  std::vector<Pool::Lease> slabs;
  for (const int64_t bytes : slab_bytes_)
    buffers.push_back(slabs.emplace_back(pool, bytes).buffer().get());
  loaded_.executable->rebind(buffers);
  if (std::exchange(is_to_be_timed_, false)) print_times(loaded_.profile());
  loaded_.executable->run();
  if (checked) open_runs.add(checked);
  return results;
}

}  // namespace ag
