#pragma once

#include <map>
#include <set>
#include <vector>

#include "graph/value.h"

namespace anygpu {

// A fusion group: materialized nodes of equal size that one kernel computes, or the results of one
// scan or call.
struct Group {
  Values members;  // oldest first
  // The values that they load, and whether each is read only at the element being computed.
  std::map<Value, bool> reads;
  std::set<int> after;  // the groups that must run first
  size_t instructions = 0;
  // A topological rank, higher than that of every group in `after`. It prunes waits_for() in a deep
  // graph.
  int64_t rank = 0;
};

// Returns the group's index.
int add_group(std::vector<Group>& groups, Group group);

// Orders `later` after each of `earlier` but itself. The new edges must not form a cycle.
void make_wait(std::vector<Group>& groups, int later, const std::set<int>& earlier);

// Whether `later` depends on `earlier`, directly or transitively.
bool waits_for(const std::vector<Group>& groups, int later, int earlier);

}  // namespace anygpu
