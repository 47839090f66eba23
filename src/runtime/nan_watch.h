// ANYGPU_DEBUG=nan. It builds ordinary plans, so it works on every device.
#pragma once

#include <map>

#include "runtime/compiled_graph.h"

namespace anygpu {

// Computes a graph's results ahead of it, without storing them. So the tensors are still as they
// were when a NaN turns up, and its source can be searched for.
class NanWatch {
 public:
  NanWatch(Device& device, const std::vector<Port>& ports, Precision precision);

  // As CompiledGraph::load().
  void load(const std::vector<Address>& layout);

  // Fails, naming the op, if running the graph on these ports would store a NaN.
  void check(std::span<const std::shared_ptr<Buffer>> ports);

 private:
  enum class Health : uint8_t { finite, infinite, nan };
  using Findings = std::map<Value, Health>;

  // Finds the worst element of each of some nodes.
  struct Probe {
    std::vector<Value> nodes;
    std::shared_ptr<Buffer> results;
    std::unique_ptr<CompiledGraph> graph;
  };

  Probe probe_for(const std::vector<Value>& nodes) const;
  Findings run(const Probe& probe, std::span<const std::shared_ptr<Buffer>> ports) const;
  static Health health_of(const Value& node, const Findings& findings);
  static std::string explain(const std::vector<Value>& with_nan, const Findings& findings);

  Device& device_;
  Precision precision_;
  std::vector<Port> inputs_;
  std::vector<Value> outputs_;
  std::vector<Address> layout_;
  Probe output_probe_;
};

}  // namespace anygpu
