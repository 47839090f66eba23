// What both kinds of rematerialization need to know about a plan, and do to it.
#pragma once

#include <set>

#include "compiler/ir/plan.h"

namespace anygpu {

struct Liveness {
  Liveness(const Plan& plan, size_t first);

  // Whether a stage in [first, end) writes the slot.
  bool is_overwritten(int slot, size_t first, size_t end) const;

  int first_temporary;
  std::vector<std::set<size_t>> uses;  // the stages, by slot
  std::vector<std::set<size_t>> writes;
  size_t peak = 0;  // the stage in which the temporaries take the most memory
  int64_t peak_bytes = 0;
};

void rename_reads(Kernel& kernel, int slot, int new_slot);

// Puts each kernel of inserted[i] before stage i, as a stage of its own.
void insert_stages(Plan& plan, std::vector<Stage> inserted);

}  // namespace anygpu
