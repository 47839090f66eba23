// One function on several devices at once, for a front end's data parallelism.
#pragma once

#include <memory>

#include "anygpu/transforms.h"

namespace ag {

// Devices that work together. The first one leads.
class Replicas {
 public:
  explicit Replicas(std::vector<Device> devices);

  // Whether the devices differ, so that equal work may round differently on them.
  bool are_unlike() const;

  // Takes the arguments of each device, and gives the results of each.
  using Step = std::function<std::vector<Arrays>(const std::vector<Arrays>&)>;

  // Calls `function` once, on tracers for the leader's arguments, and makes a plan for each
  // device.
  Step compile(const Function& function, const Arrays& leaders_arguments) const;

 private:
  class Group;
  std::shared_ptr<Group> group_;
};

// Within a function that is being compiled for replicas, but not within its loops or branches.
Arrays sum_over_replicas(const Arrays& arrays);
Arrays of_leader(const Arrays& arrays);

}  // namespace ag
