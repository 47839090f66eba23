// Checks of indices and values, for the functions here and for the Python front ends.
#pragma once

#include "arrays/core/operation.h"

namespace ag {

// The parts of an error such as "embedding: index 900 is out of range for size 5".
struct IndexUse {
  std::string_view operation;
  int64_t size;
  bool counts_from_end = false;  // negative indices are valid
  std::string_view noun = "index";
};

// Returns the indices with a bounds check. An index that the host knows to be out of range throws
// now. Any other throws when a result that depends on it is read.
Value checked_indices(const Value& indices, const IndexUse& use);
Array check_indices(const Array& indices, const IndexUse& use);

// Checks the indices, and returns them as non-negative int32. Negative ones count from the end.
Value normalized_indices(Operation& operation, const Array& indices, std::string_view function,
                         int64_t size);

// Reading a result that depends on this one throws `message`, unless all of `holds` is true.
Array check(const Array& value, const Array& holds, const std::string& message);

// Throws now if a check that the arrays depend on has failed. It waits for the device only if a
// check is still pending.
void verify(const Arrays& arrays);

// For use in a trace. Returns whether all checks that the arrays depend on pass, or nothing if
// there are none.
std::optional<Array> all_pass(const Arrays& arrays);

// For use in a trace. Returns the index of the argument that `x` comes from through reshapes,
// transposes and casts to at least 32 bits. Inside a loop or a branch it returns nothing.
std::optional<size_t> argument_behind(const Array& x, const Arrays& arguments);

// Defers failed checks, so that a training loop can keep the state that it has guarded with
// all_pass(), and raise the error later.
class PendingChecks {
 public:
  // Takes over the arrays' checks, so that reading the arrays no longer throws.
  void take(const Arrays& arrays);

  // Throws the first failure, and clears the pending checks.
  void verify();

 private:
  std::deque<std::pair<Runner*, CheckStatus>> statuses_;
};

}  // namespace ag
