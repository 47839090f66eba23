#pragma once

#include <map>
#include <set>

#include "compiler/lowering.h"

namespace anygpu {

// Roots of equal size that one kernel computes, or the results of one scan or call.
struct Group {
  std::vector<Value> members;  // oldest first
  // What they read from memory, and whether each read is of the element being computed.
  std::map<Value, bool> reads;
  std::set<int> after;  // the groups that must run first
  size_t instructions = 0;
};

// Whether `later` has to wait for `earlier`, directly or not.
bool waits_for(const std::vector<Group>& groups, int later, int earlier);

std::vector<Group> fuse(const std::vector<Value>& outputs);

// Stores each member that has a slot.
Kernel build_kernel(const std::vector<Value>& members, const SlotMap& slots);

}  // namespace anygpu
