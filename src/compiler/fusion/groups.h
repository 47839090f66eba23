#pragma once

#include <map>
#include <set>
#include <vector>

#include "graph/value.h"

namespace anygpu {

// Roots of equal size that one kernel computes, or the results of one scan or call.
struct Group {
  std::vector<Value> members;  // oldest first
  // What they read from memory, and whether each read is of the element being computed.
  std::map<Value, bool> reads;
  std::set<int> after;  // the groups that must run first
  size_t instructions = 0;
  // Higher than that of any group in `after`, which keeps searches short in a deep graph.
  int64_t rank = 0;
};

// Gives the group's number.
int add_group(std::vector<Group>& groups, Group group);

// None of `earlier` may wait for `later`, which is passed over if it is among them.
void make_wait(std::vector<Group>& groups, int later, const std::set<int>& earlier);

// Whether `later` has to wait for `earlier`, directly or not.
bool waits_for(const std::vector<Group>& groups, int later, int earlier);

}  // namespace anygpu
