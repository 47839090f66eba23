// ANYGPU_DEBUG=nan. It builds ordinary programs, so it works on every device.
#pragma once

#include <map>

#include "runtime/loading.h"

namespace anygpu {

// Computes a program's results ahead of it, without storing them. So the tensors are still as they
// were when a NaN turns up, and its source can be searched for.
class NanWatch {
 public:
  NanWatch(Device& device, const std::vector<Port>& ports, std::vector<Address> addresses,
           Precision precision);

  // Fails, naming the op, if running the program now would store a NaN.
  void check();

 private:
  enum class Health : uint8_t { finite, infinite, nan };
  using Findings = std::map<Value, Health>;

  // Finds the worst element of each of some nodes.
  struct Probe {
    std::vector<Value> nodes;
    std::shared_ptr<Buffer> results;
    Loaded loaded;
  };

  Probe probe_for(const std::vector<Value>& nodes) const;
  Findings run(const Probe& probe) const;
  static Health health_of(const Value& node, const Findings& findings);
  static std::string explain(const std::vector<Value>& spoilt, const Findings& findings);

  Device& device_;
  Precision precision_;
  std::vector<Port> inputs_;
  std::vector<Address> addresses_;
  Probe outputs_;
};

}  // namespace anygpu
