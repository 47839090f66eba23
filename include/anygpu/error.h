#pragma once

#include <stdexcept>

namespace anygpu {

// A failure that the user can act on. The text says what failed, where, and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A tensor or a computation that does not fit in memory. A smaller batch may fit.
class TooLarge : public Error {
 public:
  using Error::Error;
};

// A matrix that is singular, or lacks another property that a function needs.
class LinAlgError : public Error {
 public:
  using Error::Error;
};

}  // namespace anygpu
