// Checks of indices and values, for the functions here and for the Python front ends.
#pragma once

#include "arrays/core/operation.h"

namespace ag {

// For the error: "embedding: index 900 is out of range for size 5".
struct IndexUse {
  std::string_view operation;
  int64_t size;
  bool counts_from_end = false;  // negative indices are valid
  std::string_view noun = "index";
};

// The same values. One that is out of range is an error now if the host knows it, and else when a
// result that depends on it is read.
Value checked_indices(const Value& indices, const IndexUse& use);
Array check_indices(const Array& indices, const IndexUse& use);

// Checked integers as int32, from 0 up. Negative ones count from the end.
Value normalized_indices(Operation& operation, const Array& indices, std::string_view function,
                         int64_t size);

// Reading a result that depends on this one throws `message`, unless all of `holds` is true.
Array check(const Array& value, const Array& holds, const std::string& message);

// Throws now if a check behind the arrays has failed. It waits only if some are not yet verified.
void verify(const Arrays& arrays);

// Within a trace: a bool that says whether the checks behind the arrays pass, if there are any.
std::optional<Array> all_pass(const Arrays& arrays);

// Within a trace: the place of the argument whose elements are those of `x`, in any shape and in a
// type of at least 32 bits. Within a loop or a branch of that trace there is none.
std::optional<size_t> argument_behind(const Array& x, const Arrays& arguments);

// Lets a training loop keep the state that it has guarded with all_pass(), and raise later.
class PendingChecks {
 public:
  // From now on the arrays can be read, whatever becomes of their checks.
  void take(const Arrays& arrays);

  // Throws the first failure, and forgets all that it has taken.
  void verify();

 private:
  std::deque<std::pair<Runner*, CheckStatus>> statuses_;
};

}  // namespace ag
