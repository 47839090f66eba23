#include "arrays/core/runner.h"

#include <algorithm>

#include "anygpu/array.h"
#include "arrays/core/graph_key.h"
#include "arrays/core/lock.h"
#include "compiler/passes/passes.h"
#include "ops/arrays.h"
#include "runtime/devices.h"
#include "support/error.h"

namespace ag {
namespace {

using anygpu::fail;

constexpr uint64_t kMostPlans = 1024;
constexpr size_t kMostOutputs = 256;
constexpr size_t kMostOpenRuns = 128;
constexpr int64_t kFreeGrowth = int64_t{128} << 20;

std::list<Runner>& runners() {
  static auto* const kRunners =
      new std::list<Runner>;  // some drivers crash if they are closed at exit
  return *kRunners;
}

std::map<DType, Values> scalars_among(const Values& nodes) {
  std::map<DType, Values> scalars;
  for (const Value& node : nodes) {
    if (content_of<HostScalar>(node) != nullptr) scalars[node.dtype()].push_back(node);
  }
  return scalars;
}

Values stored_among(Values nodes) {
  std::erase_if(nodes, [](const Value& node) { return content_of<Stored>(node) == nullptr; });
  return nodes;
}

std::span<const std::byte> bytes_of(const Value& scalar) {
  return std::span(content_of<HostScalar>(scalar)->bytes).first(size_of(scalar.dtype()));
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

// The leaf whose memory a node is, in any shape.
const Value* leaf_behind(const Value& node) {
  const Value* source = &node;
  while (source->is<anygpu::op::Reshape, anygpu::op::CustomGradient>()) source = &source->input(0);
  return content_of<Stored>(*source) != nullptr ? source : nullptr;
}

void check_is_known(const Value& node) {
  const auto* input = node.as<anygpu::op::Input>();
  if (input == nullptr || input->content) return;
  fail<TypeError>(
      "this array has no value, because it depends on an argument of a function that jit, scan, "
      "cond or while_loop traces. Return it from that function; to branch on it, use cond or "
      "where");
}

}  // namespace

// A stretch in which the device is at work, and other threads of an interpreter may run.
class Runner::Work {
 public:
  Work() { is_under_way = true; }
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  ~Work() { is_under_way = false; }

 private:
  struct Entry {
    Entry() {
      if (is_under_way) fail("a signal handler cannot compute arrays while it interrupts others");
    }
  };

  static inline bool is_under_way = false;
  Entry entry_;
  Pause pause_;
};

Runner& Runner::of(const anygpu::DeviceInfo& info) {
  const auto known =
      std::ranges::find(runners(), info.id, [](const Runner& each) { return each.info_.id; });
  return known != runners().end() ? *known : runners().emplace_back(info);
}

const std::list<Runner>& Runner::all() {
  return runners();
}

anygpu::Device& Runner::device() {
  if (!device_) {
    device_ = anygpu::open_device(info_);
    pool_ = std::make_unique<Pool>(*device_);
    forbid_forked_children();
  }
  return *device_;
}

void Runner::synchronize() {
  const Work work;
  if (device_) device_->finish();
}

Value Runner::store(std::span<const std::byte> bytes, const anygpu::TensorType& type) {
  anygpu::Device& target = device();
  auto stored = std::make_shared<Stored>(*pool_, type.bytes());
  if (type.dtype == DType::int32) stored->extremes = extremes_of<int32_t>(bytes);
  if (type.dtype == DType::int64) stored->extremes = extremes_of<int64_t>(bytes);
  target.write({stored->lease.buffer(), 0}, bytes);
  return leaf(std::move(stored), type);
}

Value Runner::upload(std::span<const std::byte> bytes, const anygpu::TensorType& type) {
  settle_if_memory_has_grown();
  const Work work;
  return store(bytes, type);
}

void Runner::verify(const Verdict& verdict) {
  if (verdict.is_open()) {
    const Work work;
    open_runs_.close_all(device());
  }
  throw_if_failed(verdict);
}

void Runner::download(const Value& stored, std::span<std::byte> bytes) {
  verify(content_of<Stored>(stored)->verdict);
  const Work work;
  device().read({content_of<Stored>(stored)->lease.buffer(), 0}, bytes);
}

Values Runner::evaluate(const Values& outputs) {
  if (open_runs_.size() >= kMostOpenRuns) {
    const Work work;
    open_runs_.close_all(device());
  }
  Values results(outputs.size());
  Values wanted;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Value& output = outputs[i];
    if (content_of<HostScalar>(output) != nullptr) {
      const Work work;
      results[i] = store(bytes_of(output), output.type());
    } else if (const Value* source = leaf_behind(output)) {
      results[i] = source == &output
                       ? output
                       : leaf(source->as<anygpu::op::Input>()->content, output.type());
      if (pending_.erase(output) > 0) output.settle(*results[i].as<anygpu::op::Input>());
    } else {
      wanted.push_back(output);
    }
  }
  if (wanted.empty()) return results;
  const Values computed = compute(std::move(wanted));
  auto next = computed.begin();
  for (Value& result : results) {
    if (!result) result = *next++;
  }
  settle_if_memory_has_grown();
  return results;
}

Values Runner::compute(Values outputs) {
  const Values nodes = topological_order(outputs);
  const std::set<Value> asked(outputs.begin(), outputs.end());
  for (const Value& node : nodes) {
    check_is_known(node);
    if (pending_.contains(node) && !asked.contains(node)) outputs.push_back(node);
  }

  Values results;
  {
    const Work work;
    Plan& plan = plan_for(nodes, outputs);
    Values inputs = stored_among(nodes);
    for (const auto& [dtype, scalars] : scalars_among(nodes)) {
      std::vector<std::byte> bytes;
      for (const Value& scalar : scalars)
        std::ranges::copy(bytes_of(scalar), std::back_inserter(bytes));
      Feed& feed = plan.feeds[dtype];
      if (feed.bytes != bytes) feed = {bytes, store(bytes, {{std::ssize(scalars)}, dtype})};
      inputs.push_back(feed.stored);
    }
    results = run_within_work(plan.recipe, inputs);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (pending_.erase(outputs[i]) > 0) outputs[i].settle(*results[i].as<anygpu::op::Input>());
  }
  return results;
}

Runner::Plan& Runner::plan_for(const Values& nodes, const Values& outputs) {
  std::string key = key_of(nodes, outputs);
  auto known = plans_.find(key);
  if (known == plans_.end()) {
    if (plans_.size() >= kMostPlans) {
      plans_.erase(std::ranges::min_element(plans_, {},
                                            [](const auto& each) { return each.second.last_use; }));
    }
    Values inputs = stored_among(nodes);
    std::map<Value, Value> fed;
    for (const auto& [dtype, scalars] : scalars_among(nodes)) {
      inputs.push_back(anygpu::input("scalars", {{std::ssize(scalars)}, dtype}));
      for (int64_t i = 0; i < std::ssize(scalars); ++i) {
        fed[scalars[i]] = reshape(narrow(inputs.back(), 0, i, 1), {});
      }
    }
    const Values rebuilt = rewrite(outputs, [&](const Value& node, Values operands) {
      for (Value& operand : operands) {
        if (fed.contains(operand)) operand = fed.at(operand);
      }
      return Value(node.op(), std::move(operands), node.type());
    });
    anygpu::Device& target = device();
    Recipe recipe(target, *pool_, inputs, rebuilt, anygpu::Precision::fp32);
    known = plans_.emplace(std::move(key), Plan{std::move(recipe)}).first;
  }
  known->second.last_use = ++runs_;
  return known->second;
}

Recipe Runner::compile(const Values& inputs, const Values& outputs, anygpu::Precision precision) {
  const Work work;
  anygpu::Device& target = device();
  return {target, *pool_, inputs, outputs, precision};
}

Values Runner::run(Recipe& recipe, const Values& stored_inputs) {
  settle_if_memory_has_grown();
  const Work work;
  return run_within_work(recipe, stored_inputs);
}

void Runner::work_on_all(const std::function<void()>& work) {
  const Work under_way;
  work();
}

Values Runner::run_within_work(Recipe& recipe, const Values& stored_inputs) {
  return recipe.run(stored_inputs, *pool_, open_runs_);
}

void Runner::drop_pending(const Value& node) {
  const auto entry = pending_.find(node);
  if (entry != pending_.end() && --entry->second == 0) pending_.erase(entry);
}

void Runner::settle_pending() {
  settled_bytes_ = INT64_MAX / 4;  // so that this is not called again meanwhile
  while (!pending_.empty()) {
    Values some;
    for (auto entry = pending_.begin(); entry != pending_.end() && some.size() < kMostOutputs;
         ++entry) {
      some.push_back(entry->first);
    }
    try {
      evaluate(some);
    } catch (const Error&) {
      // Nobody has asked for these yet. The one that fails does so again when it is read.
      for (const Value& node : some) pending_.erase(node);
    } catch (...) {
      settled_bytes_ = 0;
      throw;
    }
  }
  settled_bytes_ = bytes_in_use();
}

// Pending arrays keep their operands' memory. As with a garbage collector, settling them each time
// that memory has grown by some share bounds that waste.
void Runner::settle_if_memory_has_grown() {
  const int64_t growth = std::min(std::max(settled_bytes_, kFreeGrowth), memory_budget(info_) / 8);
  if (bytes_in_use() > settled_bytes_ + growth) settle_pending();
}

}  // namespace ag
