// Data parallelism for the front ends: one function, run on several devices at once.
#pragma once

#include <memory>

#include "anygpu/transforms.h"

namespace ag {

// A group of devices, each of which is one rank. The first is the root.
class Replicas {
 public:
  explicit Replicas(std::vector<Device> devices);

  // Whether the devices differ, so that equal work may round differently on them.
  bool are_unlike() const;

  // Takes the arguments of each device, and gives the results of each.
  using Step = std::function<std::vector<Arrays>(const std::vector<Arrays>&)>;

  // Traces `function` once with the root's arguments, and compiles a plan for each device.
  Step compile(const Function& function, const Arrays& root_arguments) const;

 private:
  class Group;
  std::shared_ptr<Group> group_;
};

// An all-reduce, and a broadcast from the root. They work only in a function that
// Replicas::compile() is tracing, and not inside its loops or branches.
Arrays sum_over_replicas(const Arrays& arrays);
Arrays of_leader(const Arrays& arrays);

}  // namespace ag
