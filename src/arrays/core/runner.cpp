#include "arrays/core/runner.h"

#include <algorithm>
#include <list>

#include "anygpu/array.h"
#include "arrays/core/donation.h"
#include "arrays/core/graph_key.h"
#include "arrays/core/precision.h"
#include "arrays/core/subgraph.h"
#include "arrays/core/trace.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace ag {
namespace {

using anygpu::fail;

constexpr size_t kMostOutputs = 256;
constexpr int64_t kFreeGrowth = int64_t{128} << 20;

// Never destroyed, since some drivers crash if they are closed at exit.
struct Runners {
  std::mutex mutex;
  std::list<Runner> all;
};

Runners& runners() {
  static auto* const kRunners = new Runners;
  return *kRunners;
}

std::span<const std::byte> bytes_of(const Value& scalar) {
  return std::span(content_of<HostScalar>(scalar)->bytes).first(size_of(scalar.dtype()));
}

// The leaf whose memory a node is, in any shape.
const Value* leaf_behind(const Value& node) {
  const Value* source = &node;
  while (source->is<anygpu::op::Reshape, anygpu::op::CustomGradient>()) source = &source->input(0);
  return content_of<Stored>(*source) != nullptr ? source : nullptr;
}

Value materialized(const Value& node, const Value& leaf) {
  if (!node.is<anygpu::op::Input>()) node.materialize(*leaf.as<anygpu::op::Input>());
  return node;
}

void check_is_known(const Value& node) {
  const auto* input = node.as<anygpu::op::Input>();
  if (input == nullptr || input->content) return;
  fail<TypeError>(
      "this array has no value, because it depends on an argument of a function that jit, vmap, "
      "scan, cond or while_loop traces. Return it from that function; to branch on it, use cond "
      "or where");
}

}  // namespace

// A lazy graph as a plan sees it.
struct Runner::Request {
  Values outputs;
  std::set<Value> pending;  // those outputs that arrays hold
  Values stored;
  Values dying;  // those of `stored` whose memory an output may take
  Values scalars;
  Values inlined;
  anygpu::Precision precision = precision_named({});
  std::string key;

  size_t index_of(const Value& input) const {
    return std::ranges::lower_bound(stored, input) - stored.begin();
  }

  // The scalars, and then those within inlined functions.
  std::map<DType, std::vector<std::byte>> scalar_bytes() const {
    std::map<DType, std::vector<std::byte>> bytes;
    const auto add = [&](const Value& scalar) {
      std::ranges::copy(bytes_of(scalar), std::back_inserter(bytes[scalar.dtype()]));
    };
    std::ranges::for_each(scalars, add);
    for (const Value& call : inlined)
      std::ranges::for_each(call.as<anygpu::op::Inlined>()->graph->numbers, add);
    return bytes;
  }
};

Runner& Runner::of(const anygpu::DeviceInfo& info) {
  auto& [mutex, all] = runners();
  const std::lock_guard lock(mutex);
  const auto known =
      std::ranges::find(all, info.id, [](const Runner& each) { return each.info().id; });
  return known != all.end() ? *known : all.emplace_back(info);
}

std::vector<Runner*> Runner::all() {
  const std::lock_guard lock(runners().mutex);
  std::vector<Runner*> all;
  for (Runner& runner : runners().all) all.push_back(&runner);
  std::ranges::sort(all);
  return all;
}

Values Runner::evaluate(const Values& outputs) {
  limit_unchecked_runs();
  Values results(outputs.size());
  Values wanted;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value& output = outputs[i];
    if (content_of<HostScalar>(output) != nullptr) {
      results[i] = upload(bytes_of(output), output.type());
    } else if (const Value* source = leaf_behind(output)) {
      results[i] = source == &output
                       ? output
                       : leaf(source->as<anygpu::op::Input>()->content, output.type());
      if (pending_.erase(output) > 0) results[i] = materialized(output, results[i]);
    } else {
      wanted.push_back(output);
    }
  }
  if (wanted.empty()) return results;
  const Values computed = compute(wanted);
  auto next = computed.begin();
  for (Value& result : results) {
    if (!result) result = *next++;
  }
  materialize_if_memory_has_grown();
  return results;
}

Runner::Request Runner::request_for(const Values& wanted) const {
  const Values nodes = topological_order(wanted);
  const std::set<Value> asked(wanted.begin(), wanted.end());
  Request request;
  request.outputs = wanted;
  for (const Value& node : nodes) {
    check_is_known(node);
    if (!pending_.contains(node)) continue;
    request.pending.insert(node);
    if (!asked.contains(node)) request.outputs.push_back(node);
  }
  request.dying = dying_inputs(nodes, request.pending);

  for (const Value& node : nodes) {
    if (content_of<Stored>(node) != nullptr) request.stored.push_back(node);
    if (content_of<HostScalar>(node) != nullptr) request.scalars.push_back(node);
    if (node.is<anygpu::op::Inlined>()) request.inlined.push_back(node);
  }
  request.key = key_of(nodes, request.outputs) + std::string(name_of(request.precision));
  if (request.dying.empty()) return request;
  for (const Value& input : request.dying)
    request.key += ' ' + std::to_string(request.index_of(input));
  for (const Value& output : request.outputs)
    request.key += request.pending.contains(output) ? 'p' : '-';
  return request;
}

std::shared_ptr<Runner::Plan> Runner::plan_for(const Request& request) {
  Values numbers = request.scalars;
  const Values outputs =
      request.inlined.empty() ? request.outputs : expand_inlined(request.outputs, numbers);
  std::map<DType, Values> by_type;
  for (const Value& number : numbers) by_type[number.dtype()].push_back(number);
  Values inputs = request.stored;
  std::map<Value, Value> fed;
  for (const auto& [dtype, scalars] : by_type) {
    inputs.push_back(anygpu::input("scalars", {{std::ssize(scalars)}, dtype}));
    for (int64_t i = 0; i < std::ssize(scalars); ++i) {
      fed[scalars[i]] = reshape(narrow(inputs.back(), 0, i, 1), {});
    }
  }
  ArrayGraph graph(inputs, outputs, fed);

  Values takers;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (request.pending.contains(request.outputs[i])) takers.push_back(outputs[i]);
  }
  std::map<Value, Value> donations = find_donations(takers, request.dying);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (const auto donation = donations.extract(outputs[i])) {
      graph.in_place[i] = request.index_of(donation.mapped());
    }
  }
  const std::shared_ptr<Kernels> kernels = compile(graph, request.precision);
  graph_of(*kernels).forget_plan();
  return std::make_shared<Plan>(Plan{kernels, graph.in_place});
}

// Another thread may compute a part of the graph during a compile, so the graph is read anew.
Values Runner::compute(const Values& wanted) {
  while (true) {
    std::optional<Turn> turn(std::in_place, *this);
    if (std::ranges::any_of(wanted, leaf_behind)) {
      turn.reset();
      return evaluate(wanted);
    }
    const Request request = request_for(wanted);
    const std::shared_ptr<Plan> plan = plans_.at(request.key);
    if (plan && !graph_of(*plan->kernels).is_outdated()) return run_plan(*turn, *plan, request);
    turn.reset();
    const std::shared_ptr<Plan> compiled = plan_for(request);
    plans_.at(request.key) = compiled;
  }
}

Values Runner::run_plan(const Turn& turn, Plan& plan, const Request& request) {
  Values inputs = request.stored;
  for (const auto& [dtype, bytes] : request.scalar_bytes()) {
    Feed& feed = plan.feeds[dtype];
    if (feed.bytes != bytes)
      feed = {bytes, upload(bytes, {{std::ssize(bytes) / size_of(dtype)}, dtype})};
    inputs.push_back(feed.stored);
  }
  std::vector<bool> donated(inputs.size());
  for (const auto& [output, input] : plan.in_place) {
    donated[input] = owns_its_memory(inputs[input]);  // another thread may have come between
  }
  Values computed;
  run(turn, plan.kernels, inputs, donated, [&](const Values& results) {
    computed = results;
    for (size_t i = 0; i < results.size(); ++i) {
      const Value& output = request.outputs[i];
      pending_.erase(output);
      if (request.pending.contains(output)) computed[i] = materialized(output, results[i]);
    }
  });
  return computed;
}

void Runner::drop_pending(const Value& node) {
  const auto entry = pending_.find(node);
  if (entry != pending_.end() && --entry->second == 0) pending_.erase(entry);
}

void Runner::materialize_pending() {
  if (pending_.empty()) return;
  materialized_bytes_ = INT64_MAX / 4;  // so that this is not called again meanwhile
  const uint64_t newest = pending_.rbegin()->first.id();  // other threads may keep adding more
  while (true) {
    Values some;
    for (const auto& [node, arrays] : pending_) {
      if (node.id() > newest || some.size() == kMostOutputs) break;
      some.push_back(node);
    }
    if (some.empty()) break;
    try {
      evaluate(some);
    } catch (const Error&) {
      // Nobody has asked for these yet. The one that fails does so again when it is read.
      for (const Value& node : some) pending_.erase(node);
    } catch (...) {
      materialized_bytes_ = 0;
      throw;
    }
  }
  materialized_bytes_ = bytes_in_use();
}

void Runner::materialize_if_memory_has_grown() {
  if (LazyScope::is_active()) return;
  const int64_t growth = std::min(std::max(materialized_bytes_, kFreeGrowth), budget_bytes() / 8);
  if (bytes_in_use() <= materialized_bytes_ + growth) return;
  materialize_pending();
  materialized_bytes_ = bytes_in_use();
}

}  // namespace ag
