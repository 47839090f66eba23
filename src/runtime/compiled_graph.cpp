#include "runtime/compiled_graph.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "device/choice.h"
#include "device/debugging.h"
#include "graph/call.h"
#include "runtime/devices.h"
#include "runtime/listing.h"
#include "runtime/nan_watch.h"
#include "runtime/profiling.h"
#include "support/error.h"
#include "support/text.h"
#include "tuner/tune.h"

namespace anygpu {
namespace {

constexpr int64_t kEndlessSteps = int64_t{1} << 20;

// An access behind a tensor then leaves its buffer, where a checker or the device notices.
void give_each_temporary_a_slab(Plan& plan) {
  plan.slab_bytes.clear();
  for (Slot& slot : plan.slots) {
    if (slot.slab < 0) continue;
    slot = {slot.bytes, static_cast<int>(plan.slab_bytes.size()), 0};
    plan.slab_bytes.push_back(slot.bytes);
  }
}

Plan plan_for(const Device& device, const std::vector<Port>& ports, Precision precision,
              int64_t budget) {
  report_milestone("made the graph and its tensors");
  Plan plan = compile(ports, device.target(), precision, budget);
  report_milestone(fmt::format("planned {} stages", plan.stages.size()));
  if (is_debugged(Debug::buffers)) give_each_temporary_a_slab(plan);
  if (is_debugged(Debug::plan)) fmt::print(stderr, "{}\n", describe(plan));
  // Other devices print the source that they compile.
  if (is_debugged(Debug::kernels) && device.info().id == kBuiltInDevice) {
    fmt::print(stderr, "{}", list_kernels(plan));
  }
  for (const int64_t slab : plan.slab_bytes) {
    check_fits_one_buffer(device.info(), "an intermediate result", slab);
  }
  return plan;
}

bool has_call(const Plan& plan, bool (*is_wanted)(const Callee&)) {
  return std::ranges::any_of(plan.stages, [&](const Stage& stage) {
    const auto* call = std::get_if<CallWork>(&stage[0].work);
    return call != nullptr && is_wanted(*call->callee);
  });
}

}  // namespace

CompiledGraph::CompiledGraph(Device& device, std::vector<Port> ports, Precision precision,
                             Author author, int64_t reserved_bytes)
    : device_(device),
      budget_(budget_of(device.info(),
                        author == Author::user ? std::nullopt : std::optional(INT64_MAX))),
      precision_(precision),
      port_count_(ports.size()) {
  if (author == Author::user) {
    const std::vector<Value> outputs = outputs_of(ports);
    if (is_debugged(Debug::graph)) fmt::print(stderr, "{}\n", describe_graph(outputs));
    if (is_debugged(Debug::nan)) nan_watch_ = std::make_unique<NanWatch>(device, ports, precision);
    if (tuner::mode() == tuner::Mode::measure) tuner::tune_graph(device, ports, precision);
    is_to_be_timed_ = are_plans_timed();
    nodes_ = topological_order(outputs);
    if (const auto checks = checks_among(nodes_); !checks.empty()) {
      check_log_ = std::make_shared<CheckLog>(device, checks);
      ports.push_back(logging_port(checks));
    }
  }
  plan_ = plan_for(device, ports, precision, budget_.bytes - reserved_bytes);
  for (const Stage& stage : plan_.stages) {
    const auto* call = std::get_if<CallWork>(&stage[0].work);
    if (call != nullptr && !call->callee->source.empty()) {
      require_opencl(device.info(), call->callee->name);
    }
  }
  slab_bytes_ = plan_.slab_bytes;
  peak_bytes_ = std::accumulate(slab_bytes_.begin(), slab_bytes_.end(), int64_t{0});
  for (size_t i = 0; i < ports.size(); ++i) {
    peak_bytes_ += plan_.slots[i].bytes;
    if (ports[i].input && ports[i].output) updated_.emplace_back(i, plan_.slots[i].bytes);
  }

  const bool exchanges = has_call(plan_, [](const Callee& c) { return c.on_regions != nullptr; });
  if (exchanges && is_to_be_timed_) fail(kTimesNeedOneDevice);
  may_stop_midway_ = exchanges || nan_watch_ ||
                     has_call(plan_, [](const Callee& c) { return c.on_host != nullptr; }) ||
                     std::ranges::any_of(plan_.repetitions, [](const Repetition& loop) {
                       return loop.steps >= kEndlessSteps;
                     });
}

CompiledGraph::~CompiledGraph() = default;

void CompiledGraph::load(std::vector<Address> layout) {
  // Drivers allocate lazily, and would fail much later.
  if (peak_bytes_ > budget_.bytes) {
    fail<TooLarge>("the computation needs {} of memory, but {}. Try a smaller batch",
                   format_bytes(peak_bytes_), budget_.reason);
  }
  if (nan_watch_) nan_watch_->load(layout);

  // The device gets empty placeholders, which only tell it which slots share a buffer.
  layout.resize(port_count_ + (check_log_ ? 1 : 0));
  std::vector<Address> addresses = layout;
  const size_t first_slab = addresses.size();
  std::map<const Buffer*, size_t> first_users;
  Buffers placeholders(first_slab + slab_bytes_.size());
  for (size_t i = 0; i < placeholders.size(); ++i) {
    const Buffer* given = i < first_slab ? layout[i].buffer.get() : nullptr;
    const size_t first = given != nullptr ? first_users.emplace(given, i).first->second : i;
    placeholders[i] = first == i ? device_.allocate(0) : placeholders[first];
    if (i < first_slab) addresses[i].buffer = placeholders[i];
  }
  for (const Slot& slot : std::span(plan_.slots).subspan(first_slab)) {
    const Address start =
        slot.within < 0 ? Address{placeholders[first_slab + slot.slab]} : addresses[slot.within];
    addresses.push_back({start.buffer, start.offset + slot.offset});
  }
  for (const auto& buffer : placement_of(plan_, addresses).buffers) {
    buffer_order_.push_back(std::ranges::find(placeholders, buffer) - placeholders.begin());
  }
  for (const Address& address : layout) offsets_.push_back(address.offset);
  kernel_costs_ = kernel_costs(plan_);
  loops_ = LoopSchedule(plan_.repetitions);
  placeholders_ = std::move(addresses);
  if (const Values nodes = std::move(nodes_);
      !nodes.empty() && device_.target().compiles_kernels()) {
    visit_ = device_.shape_history().visit(nodes, precision_);
  }
  load_executable();
}

void CompiledGraph::load_executable() {
  plan_.shape_change = visit_.change();
  executable_ = device_.load(plan_, placeholders_);
  if (!plan_.shape_change) forget_plan();
}

void CompiledGraph::forget_plan() {
  plan_ = {};
  placeholders_ = std::vector<Address>();
}

void CompiledGraph::bind(Buffers buffers) {
  buffers_ = std::move(buffers);
  if (check_log_) {
    buffers_.insert(buffers_.begin() + static_cast<ptrdiff_t>(port_count_), check_log_->buffer());
  }
  bind_executable();
}

void CompiledGraph::bind_executable() {
  std::vector<Buffer*> ordered;
  ordered.reserve(buffer_order_.size());
  for (const size_t place : buffer_order_) ordered.push_back(buffers_[place].get());
  executable_->rebind(ordered);
}

void CompiledGraph::run() {
  const bool has_settled = visit_.has_settled();
  if (has_settled && !plan_.shape_change) {
    is_outdated_ = true;
  } else if (has_settled) {
    load_executable();
    bind_executable();
  }
  if (nan_watch_) nan_watch_->check(std::span(buffers_).first(port_count_));
  if (std::exchange(is_to_be_timed_, false)) report_first_run();
  if (check_log_) check_log_->note_run();
  executable_->run();
}

// Timing repeats the launches, so the tensors that they update are put back afterwards.
void CompiledGraph::report_first_run() {
  std::vector<std::vector<std::byte>> saved;
  for (const auto& [port, bytes] : updated_) {
    device_.read({buffers_[port], offsets_[port]}, saved.emplace_back(bytes));
  }
  report_times(device_.info(), profile());
  for (size_t i = 0; i < saved.size(); ++i) {
    const size_t port = updated_[i].first;
    device_.write({buffers_[port], offsets_[port]}, saved[i]);
  }
}

std::vector<LaunchTime> CompiledGraph::profile() {
  std::vector<LaunchTime> launches = executable_->profile();
  size_t kernel = 0;
  for (LaunchTime& launch : launches) {
    const int64_t visits = loops_.visits(kernel);
    for (int i = 0; i < launch.kernel_count; ++i) launch.cost += kernel_costs_.at(kernel++);
    launch.seconds *= static_cast<double>(visits);
    launch.cost.flops *= visits;
    launch.cost.bytes *= visits;
  }
  return launches;
}

}  // namespace anygpu
