// Checks that run on the device, such as that an index is in range. Nothing waits for them: the
// runtime reads their reports when the host next reads a result.
#pragma once

#include <optional>
#include <string>

#include "graph/value.h"

namespace anygpu {

// The message of a failed check. A bounds check puts the bad index between `start` and `end`.
struct CheckMessage {
  std::string start;
  std::string end = {};
  std::optional<DType> index_type = {};

  std::string text(uint64_t report) const;
};

// Has the value of `x`, and fails unless all the bools in `holds` are true.
Value checked(const Value& x, const Value& holds, std::string message);

// The valid indices are [first, end), which must include 0.
struct IndexRange {
  int64_t first = 0;
  int64_t end = 0;
  std::optional<int64_t> ignored = {};  // is valid too
};

// Has the value of `indices`, which may be of any type, and fails if one is out of range.
Value checked_indices(const Value& indices, const IndexRange& range, CheckMessage message);

// The rest is for loops and runtimes.

// The checks among `nodes`, without duplicates.
Values checks_among(const Values& nodes);

// A uint64 scalar, which is 0 if the check passes.
Value report_of(const Value& check);

// The reports of several checks, as a vector.
Value reports_of(const Values& checks);

}  // namespace anygpu
