#include "arrays/core/stream.h"

#include <algorithm>
#include <utility>

#include "arrays/core/lock.h"
#include "arrays/core/trace.h"
#include "compiler/passes/passes.h"
#include "graph/primitives.h"
#include "runtime/devices.h"
#include "support/interruption.h"

namespace ag {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMostUncheckedRuns = 128;

// Ctrl-C waits for a run that is shorter than this.
constexpr auto kLongRun = 250ms;

// Fewer launches take a driver less time than it takes to start a thread.
constexpr int kLaunchesForAThread = 16;

const Stored& stored_in(const Value& leaf) {
  return *content_of<Stored>(leaf);
}

template <typename Integer>
std::pair<double, double> extremes_of(std::span<const std::byte> bytes) {
  Integer least = std::numeric_limits<Integer>::max();
  Integer most = std::numeric_limits<Integer>::min();
  for (size_t at = 0; at < bytes.size(); at += sizeof(Integer)) {
    Integer element = 0;
    std::memcpy(&element, &bytes[at], sizeof element);
    least = std::min(least, element);
    most = std::max(most, element);
  }
  return {least, most};
}

bool has_failure(std::span<const uint64_t> reports) {
  return std::ranges::any_of(reports, [](uint64_t report) { return report != 0; });
}

// The inputs, then the outputs that are not in place, then the reports of the checks.
std::vector<anygpu::Port> ports_of(const ArrayGraph& graph, const Values& nodes) {
  std::vector<anygpu::Port> ports;
  for (const Value& input : graph.inputs) ports.push_back({input, {}});
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const auto input = graph.in_place.find(i);
    (input != graph.in_place.end() ? ports[input->second] : ports.emplace_back()).output =
        graph.outputs[i];
  }
  const Values checks = checks_among(nodes);
  if (!checks.empty()) ports.push_back({{}, reports_of(checks)});
  return ports;
}

}  // namespace

ArrayGraph::ArrayGraph(const Values& given, const Values& results,
                       const std::map<Value, Value>& replacements) {
  std::map<Value, Value> copies;
  for (const Value& old : given) {
    const std::string& name = old.as<anygpu::op::Input>()->name;
    inputs.push_back(
        copies[old] = old.as<anygpu::op::Input>()->content ? anygpu::input(name, old.type()) : old);
  }
  copies.insert(replacements.begin(), replacements.end());
  const auto replaced = [&](Values values) {
    for (Value& value : values) {
      if (value.is<anygpu::op::Input>()) value = copies.at(value);
    }
    return values;
  };
  outputs = replaced(rewrite(results, [&](const Value& node, Values operands) {
    return Value(node.op(), replaced(std::move(operands)), node.type());
  }));
}

class Stream::Kernels {
 public:
  Kernels(anygpu::Device& on, const ArrayGraph& graph, const Values& nodes,
          anygpu::Precision precision, int64_t reserved_bytes)
      : device(on),
        compiled(on, ports_of(graph, nodes), precision, anygpu::Author::user, reserved_bytes),
        checks(graph.inputs, nodes, graph.outputs),
        in_place(graph.in_place) {
    for (const Value& output : graph.outputs) output_types.push_back(output.type());
    compiled.load();
  }

  anygpu::Device& device;
  anygpu::CompiledGraph compiled;
  CheckPropagation checks;
  std::map<size_t, size_t> in_place;
  std::vector<anygpu::TensorType> output_types;
  bool runs_long = true;  // as a first run may, in which some drivers compile
};

Stream::Turn::Turn(Stream& stream) : lock_(wait_for(stream.turn_)) {
  stream.await_published_run();
  if (stream.is_open_) return;
  const Unlocked unlocked;
  stream.device_ = anygpu::open_device(stream.info_);
  stream.pool_ = std::make_unique<BufferPool>(*stream.device_);
  forbid_forked_children();
  stream.is_open_ = true;
}

void Stream::await_submissions() {
  const Turn turn(*this);
}

void Stream::keep_turn() {
  wait_for(turn_).release();
}

anygpu::Device& Stream::device() {
  if (!is_open_) await_submissions();
  return *device_;
}

BufferPool& Stream::pool() {
  if (!is_open_) await_submissions();
  return *pool_;
}

void Stream::synchronize() {
  if (!is_open_) return;
  await_submissions();
  const Unlocked unlocked;
  device_->finish();
}

Value Stream::upload(std::span<const std::byte> bytes, const anygpu::TensorType& type) {
  anygpu::Device& target = device();
  const Unlocked unlocked;
  auto stored = std::make_shared<Stored>(pool_->take(type.bytes()));
  if (type.dtype == anygpu::DType::int32) stored->extremes = extremes_of<int32_t>(bytes);
  if (type.dtype == anygpu::DType::int64) stored->extremes = extremes_of<int64_t>(bytes);
  target.write({stored->buffer}, bytes);
  return leaf(std::move(stored), type);
}

Value Stream::reinterpret(const Value& stored, const anygpu::TensorType& type) {
  const Turn turn(*this);
  auto copy = std::make_shared<Stored>(pool_->take(type.bytes()));
  copy->status = stored_in(stored).status;
  const anygpu::Address source{stored_in(stored).buffer};
  if (const int64_t bytes = stored.type().bytes(); bytes > 0) {
    const Unlocked unlocked;
    device_->copy(source, {copy->buffer}, bytes);
  }
  return leaf(std::move(copy), type);
}

void Stream::verify(const CheckStatus& status) {
  // Another thread may reset the original during the wait.
  const CheckStatus own{status.results, status.output};
  if (!own.is_known()) read_checks();
  own.throw_if_failed();
}

void Stream::download(const Value& stored, std::span<std::byte> bytes) {
  await_submissions();
  verify(stored_in(stored).status);
  const anygpu::Address address{stored_in(stored).buffer};
  const Unlocked unlocked;
  device_->read(address, bytes);
}

std::shared_ptr<Stream::Kernels> Stream::compile(const ArrayGraph& graph,
                                                 anygpu::Precision precision) {
  anygpu::Device& target = device();
  const Unlocked unlocked;
  int64_t others = bytes_in_use();
  for (const Value& input : graph.inputs) others -= input.type().bytes();
  // The pool rounds each buffer up by as much as an eighth.
  const int64_t reserved = std::max<int64_t>(others, 0) + budget_bytes() / 9;
  return make_fork_safe<Kernels>(target, graph, topological_order(graph.outputs), precision,
                                 reserved);
}

anygpu::CompiledGraph& Stream::graph_of(Kernels& kernels) {
  return kernels.compiled;
}

Stream::Launch Stream::prepare(const Turn& /*turn*/, const std::shared_ptr<Kernels>& kernels,
                               const Values& inputs, const std::vector<bool>& donated) {
  const anygpu::CompiledGraph& compiled = kernels->compiled;
  Launch launch{kernels, {}, {}, {}};
  anygpu::Buffers& buffers = launch.buffers;
  UncheckedRun checked{nullptr, kernels, nullptr, {}};
  for (const Value& input : inputs) {
    buffers.push_back(stored_in(input).buffer);
  }
  const auto status_of = [](const Value& x) -> const CheckStatus& { return stored_in(x).status; };
  if (compiled.check_log() || !std::ranges::all_of(inputs, &CheckStatus::has_passed, status_of)) {
    std::ranges::transform(inputs, std::back_inserter(checked.inputs), status_of);
    checked.results = std::make_shared<CheckResults>();
  }

  for (const anygpu::TensorType& type : kernels->output_types) {
    const auto input = kernels->in_place.find(launch.results.size());
    const size_t port = input != kernels->in_place.end() ? input->second : buffers.size();
    if (port == buffers.size()) {
      buffers.push_back(pool_->take(type.bytes()));
    } else if (donated.at(port) && !compiled.may_stop_midway()) {
      launch.overwrites_inputs = true;
    } else {
      launch.copies.push_back(
          {std::exchange(buffers[port], pool_->take(type.bytes())), port, type.bytes()});
    }
    auto stored = std::make_shared<const Stored>(buffers[port]);
    stored->status = {checked.results, launch.results.size()};
    launch.results.push_back(leaf(std::move(stored), type));
  }
  if (const auto& log = compiled.check_log()) {
    checked.reports = pool_->take(static_cast<int64_t>(log->messages().size() * sizeof(uint64_t)));
    buffers.push_back(checked.reports);
  }
  for (const int64_t bytes : compiled.slab_bytes()) buffers.push_back(pool_->take(bytes));
  if (checked.results) unchecked_.push_back(std::make_shared<UncheckedRun>(std::move(checked)));
  return launch;
}

void Stream::Launch::run() {
  const auto start = std::chrono::steady_clock::now();
  for (const Copy& copy : copies)
    kernels->device.copy({copy.old}, {buffers[copy.port]}, copy.bytes);
  anygpu::CompiledGraph& compiled = kernels->compiled;
  compiled.bind(std::move(buffers));
  const std::unique_ptr<anygpu::CompiledGraph, void (*)(anygpu::CompiledGraph*)> bound(
      &compiled, [](anygpu::CompiledGraph* graph) { graph->unbind(); });
  compiled.run();
  kernels->runs_long = std::chrono::steady_clock::now() - start > kLongRun;
}

void Stream::run(const Turn& turn, const std::shared_ptr<Kernels>& kernels, const Values& inputs,
                 const std::vector<bool>& donated,
                 const std::function<void(const Values&)>& publish) {
  Launch launch = prepare(turn, kernels, inputs, donated);
  const Values results = std::move(launch.results);
  // A front end that builds long graphs is bound by the host, so it goes on meanwhile.
  const anygpu::CompiledGraph& compiled = kernels->compiled;
  const bool in_background = LazyScope::is_active() && !kernels->runs_long &&
                             device_->target().compiles_kernels() && !compiled.may_stop_midway() &&
                             compiled.launch_count() >= kLaunchesForAThread;
  if (!launch.overwrites_inputs && !in_background) {
    {
      const Unlocked unlocked;
      launch.run();
    }
    return publish(results);
  }

  // The old values are about to be lost, so an interruption must not end this run. A long one gets
  // a thread of its own, and then only the waiting for it is interrupted.
  publish(results);
  for (const Value& result : results) {
    published_results_.push_back(result.as<anygpu::op::Input>()->content);
  }
  published_run_ =
      std::async(in_background || kernels->runs_long ? std::launch::async : std::launch::deferred,
                 [launch = std::move(launch)]() mutable {
                   const Uninterruptible whole;
                   Launch(std::move(launch)).run();
                 });
  if (!in_background) await_published_run();
}

void Stream::await_published_run() {
  if (!published_run_.valid()) return;
  {
    const Unlocked unlocked;
    while (published_run_.wait_for(20ms) == std::future_status::timeout)
      anygpu::allow_interruption();
    published_run_.wait();
  }
  const auto results = std::exchange(published_results_, {});
  try {
    published_run_.get();
  } catch (const std::exception& error) {
    const auto failure = std::make_shared<const CheckFailure>(CheckFailure{
        std::string("this array was lost in a step that failed: ") + error.what(), false});
    const auto lost = std::make_shared<CheckResults>(CheckResults{true, {failure}});
    for (const auto& result : results) static_cast<const Stored&>(*result).status = {lost};
    throw;
  }
}

void Stream::limit_unchecked_runs() {
  if (unchecked_.size() >= kMostUncheckedRuns) read_checks();
}

void Stream::read_checks() {
  await_submissions();
  const auto runs = unchecked_;
  std::vector<std::vector<uint64_t>> reports(runs.size());
  {
    // While a graph's log holds zeros, no run's own reports need reading.
    const Unlocked unlocked;
    std::map<const anygpu::CheckLog*, std::vector<uint64_t>> logs;
    for (size_t i = 0; i < runs.size(); ++i) {
      const anygpu::CheckLog* log = runs[i]->kernels->compiled.check_log().get();
      if (log == nullptr) continue;
      if (!logs.contains(log)) logs[log] = log->read(log->buffer());
      reports[i] = has_failure(logs[log]) ? log->read(runs[i]->reports) : logs[log];
    }
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    const UncheckedRun& run = *runs[i];
    if (run.results->is_known) continue;  // by another thread
    if (has_failure(reports[i]) || !std::ranges::all_of(run.inputs, &CheckStatus::has_passed)) {
      CheckFailures inputs;
      for (const CheckStatus& input : run.inputs) inputs.push_back(input.failure());
      run.results->failures = run.kernels->checks.propagate(std::move(inputs), reports[i]);
    }
    run.results->is_known = true;
    unchecked_.pop_front();
  }
}

}  // namespace ag
