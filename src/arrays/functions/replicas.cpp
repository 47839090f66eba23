#include "arrays/functions/replicas.h"

#include <algorithm>
#include <utility>

#include "arrays/core/operation.h"
#include "arrays/core/trace.h"
#include "device/debugging.h"
#include "distributed/exchanges.h"
#include "distributed/gradient_reducer.h"
#include "distributed/threads.h"

namespace ag {
namespace {

namespace distributed = anygpu::distributed;

// While one lives, this thread traces a function for replicas.
class Tracing {
 public:
  explicit Tracing(int replicas) : exchanges_(replicas) { innermost = this; }
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing() { innermost = nullptr; }

  static distributed::Exchanges& exchanges() {
    if (innermost == nullptr || innermost->scope_ != Trace::scope()) {
      fail("replicas cannot exchange arrays within a loop or a branch");
    }
    return innermost->exchanges_;
  }

 private:
  static inline thread_local Tracing* innermost = nullptr;
  Trace trace_{Trace::Kind::compiled};
  uint64_t scope_ = Trace::scope();
  distributed::Exchanges exchanges_;
};

struct Graph {
  Values inputs;  // the arguments, and then what the function has captured
  Values outputs;
  Arrays captured;
};

Graph traced(const Function& function, const Arrays& arguments, int replicas) {
  Operation operation(arguments);
  Graph graph;
  for (const Array& x : arguments) {
    graph.inputs.push_back(anygpu::input("argument", {x.shape(), x.dtype()}));
  }
  {
    const Tracing tracing(replicas);
    graph.outputs = operation.values(function(operation.results(graph.inputs)));
  }
  const Values captured = captured_inputs(graph.outputs, graph.inputs);
  graph.inputs.insert(graph.inputs.end(), captured.begin(), captured.end());
  graph.captured = operation.results(operation.runner().evaluate(captured));
  return graph;
}

// The part of one device.
struct Plan {
  Device device;
  Arrays captured;
  Recipe recipe;

  Values stored_inputs(Arrays arguments) const {
    arguments.insert(arguments.end(), captured.begin(), captured.end());
    Operation operation(arguments, device);
    return operation.runner().evaluate(operation.values(arguments));
  }
};

}  // namespace

class Replicas::Crew {
 public:
  explicit Crew(std::vector<Device> all) : devices(std::move(all)) {}

  std::vector<Arrays> run(std::vector<Plan>& plans, const std::vector<Arrays>& arguments) {
    const Lock lock;
    std::vector<Values> values;
    for (size_t i = 0; i < plans.size(); ++i)
      values.push_back(plans[i].stored_inputs(arguments.at(i)));
    if (members_.empty()) assemble();
    try {
      Runner::work_on_all([&] {
        work_together(members_, [&](distributed::Communicator& member) {
          const int i = member.index();
          const distributed::GradientReducer::Scope duty(*couriers_[i]);
          values[i] = Internals::runner(devices[i]).run_within_work(plans[i].recipe, values[i]);
        });
      });
    } catch (...) {
      couriers_.clear();  // an abandoned team stays so
      members_.clear();
      throw;
    }
    std::vector<Arrays> results;
    for (size_t i = 0; i < plans.size(); ++i)
      results.push_back(Operation({}, devices[i]).results(values[i]));
    return results;
  }

  const std::vector<Device> devices;

 private:
  void assemble() {
    std::vector<std::string> names;
    names.reserve(devices.size());
    for (const Device& device : devices) names.push_back(device.id() + " " + device.name());
    members_ = distributed::make_local_team(names);
    for (size_t i = 0; i < devices.size(); ++i) {
      couriers_.push_back(std::make_unique<distributed::GradientReducer>(
          Internals::runner(devices[i]).device(), *members_[i]));
    }
  }

  distributed::Members members_;
  std::vector<std::unique_ptr<distributed::GradientReducer>> couriers_;
};

Replicas::Replicas(std::vector<Device> devices) {
  for (const Device& device : devices) {
    if (std::ranges::count(devices, device) > 1) fail("the device {} is named twice", device.id());
  }
  if (is_debugged(anygpu::Debug::times)) fail("ANYGPU_DEBUG=times works on one device");
  crew_ = guarded<Crew>(std::move(devices));
}

bool Replicas::are_unlike() const {
  const auto kind = [](const Device& device) {
    return distributed::kind_of(Internals::runner(device).info());
  };
  const std::vector<Device>& devices = crew_->devices;
  return std::ranges::count(devices, kind(devices.at(0)), kind) != std::ssize(devices);
}

Replicas::Step Replicas::compile(const Function& function, const Arrays& leaders_arguments) const {
  const Lock lock;
  const Graph graph = traced(function, leaders_arguments, static_cast<int>(crew_->devices.size()));
  const auto plans = guarded<std::vector<Plan>>();
  for (const Device& device : crew_->devices) {
    Arrays captured = graph.captured;
    for (Array& x : captured) x = to_device(x, device);
    plans->push_back(
        {device, captured,
         Internals::runner(device).compile(graph.inputs, graph.outputs, anygpu::Precision::fp32)});
  }
  return [crew = crew_, plans](const std::vector<Arrays>& arguments) {
    return crew->run(*plans, arguments);
  };
}

Arrays sum_over_replicas(const Arrays& arrays) {
  Operation operation(arrays);
  return operation.results(Tracing::exchanges().sum(operation.values(arrays)));
}

Arrays of_leader(const Arrays& arrays) {
  Operation operation(arrays);
  return operation.results(Tracing::exchanges().leaders(operation.values(arrays)));
}

}  // namespace ag
