#include "arrays/functions/replicas.h"

#include <algorithm>
#include <utility>

#include "arrays/core/precision.h"
#include "arrays/core/trace.h"
#include "arrays/functions/tracing.h"
#include "distributed/exchanges.h"
#include "distributed/gradient_reducer.h"
#include "distributed/threads.h"
#include "runtime/profiling.h"
#include "support/non_copyable.h"

namespace ag {
namespace {

namespace distributed = anygpu::distributed;

// Marks this thread as tracing a function for replicas, until the scope ends.
class ExchangeScope : anygpu::NonCopyable {
 public:
  explicit ExchangeScope(int replicas) : exchanges_(replicas) { innermost = this; }
  ~ExchangeScope() { innermost = nullptr; }

  static distributed::Exchanges& exchanges() {
    if (innermost == nullptr || innermost->scope_ != Trace::scope()) {
      fail("replicas cannot exchange arrays within a loop or a branch");
    }
    return innermost->exchanges_;
  }

 private:
  static inline thread_local ExchangeScope* innermost = nullptr;
  uint64_t scope_ = Trace::scope();
  distributed::Exchanges exchanges_;
};

// One device's copy of the compiled function.
struct Replica {
  Arrays captured;
  std::shared_ptr<Stream::Kernels> kernels;
};

}  // namespace

class Replicas::Group {
 public:
  explicit Group(std::vector<Device> all) : devices(std::move(all)) {}

  std::vector<Arrays> run(const std::vector<Replica>& replicas, std::vector<Arrays> arrays) {
    // Every group acquires the devices in the same order, so two groups cannot deadlock.
    std::map<Runner*, size_t> numbers;
    std::vector<Values> inputs;
    for (size_t i = 0; i < devices.size(); ++i) {
      std::ranges::copy(replicas[i].captured, std::back_inserter(arrays.at(i)));
      Operation operation(arrays[i], devices[i]);
      inputs.push_back(operation.runner().evaluate(operation.values(arrays[i])));
      numbers[&operation.runner()] = i;
    }
    std::vector<Stream::Turn> turns;
    std::vector<Stream::Launch> launches(devices.size());
    for (const auto& [runner, i] : numbers) {
      const Lock lock(runner->mutex());
      launches[i] = runner->prepare(turns.emplace_back(*runner), replicas[i].kernels, inputs[i]);
    }
    launch_together(launches);
    for (size_t i = 0; i < devices.size(); ++i) {
      arrays[i] = Operation({}, devices[i]).results(launches[i].results);
    }
    return arrays;
  }

  const std::vector<Device> devices;

 private:
  void launch_together(std::vector<Stream::Launch>& launches) {
    if (ranks_.empty()) connect();
    const Unlocked unlocked;
    try {
      run_ranks(ranks_, [&](distributed::Communicator& comm) {
        const distributed::GradientReducer::Scope scope(*reducers_[comm.rank()]);
        launches[comm.rank()].run();
      });
    } catch (...) {
      reducers_.clear();  // an aborted communicator cannot be used again
      ranks_.clear();
      throw;
    }
  }

  void connect() {
    const auto name = [](const Device& device) { return device.id() + " " + device.name(); };
    ranks_ = distributed::make_thread_communicators(anygpu::map_to_vector(devices, name));
    for (size_t i = 0; i < devices.size(); ++i) {
      reducers_.push_back(std::make_unique<distributed::GradientReducer>(
          Internals::runner(devices[i]).device(), *ranks_[i]));
    }
  }

  distributed::Communicators ranks_;
  std::vector<std::unique_ptr<distributed::GradientReducer>> reducers_;
};

Replicas::Replicas(std::vector<Device> devices) {
  for (const Device& device : devices) {
    if (std::ranges::count(devices, device) > 1) fail("the device {} is named twice", device.id());
  }
  if (anygpu::are_plans_timed()) fail(anygpu::kTimesNeedOneDevice);
  group_ = make_fork_safe<Group>(std::move(devices));
}

bool Replicas::are_unlike() const {
  const auto kind = [](const Device& device) {
    return distributed::kind_of(Internals::runner(device).info());
  };
  const std::vector<Device>& devices = group_->devices;
  return std::ranges::count(devices, kind(devices.at(0)), kind) != std::ssize(devices);
}

Replicas::Step Replicas::compile(const Function& function, const Arrays& root_arguments) const {
  const auto exchanging = [&](const Arrays& tracers) {
    const ExchangeScope scope(static_cast<int>(group_->devices.size()));
    return function(tracers);
  };
  Captures captures;
  const TracedCall call(exchanging, root_arguments, captures);
  if (!call.assigned.empty()) fail("a function for replicas cannot assign to its arguments");
  Operation root({}, group_->devices.at(0));
  const Arrays captured = root.results(root.runner().evaluate(call.captured));
  const ArrayGraph graph = call.graph();
  std::vector<Replica> replicas;
  for (const Device& device : group_->devices) {
    Replica& replica = replicas.emplace_back();
    for (const Array& x : captured) replica.captured.push_back(to_device(x, device));
    replica.kernels = Operation({}, device).runner().compile(graph, precision_named({}));
  }
  return [group = group_, replicas](const std::vector<Arrays>& arguments) {
    return group->run(replicas, arguments);
  };
}

Arrays sum_over_replicas(const Arrays& arrays) {
  Operation operation(arrays);
  return operation.results(ExchangeScope::exchanges().sum(operation.values(arrays)));
}

Arrays of_leader(const Arrays& arrays) {
  Operation operation(arrays);
  return operation.results(ExchangeScope::exchanges().broadcast(operation.values(arrays)));
}

}  // namespace ag
