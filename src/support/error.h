#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace anygpu {

// A failure that the user can act on. The text says what failed, where, and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A wrong call, as opposed to a run that went wrong.
class UsageError : public Error {
 public:
  using Error::Error;
};

// A tensor or a computation that does not fit, where a smaller batch may.
class TooLarge : public Error {
 public:
  using Error::Error;
};

template <typename Kind = Error, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Kind(fmt::format(format, std::forward<Args>(args)...));
}

// Runs `action`, and puts `place` in front of any error that it raises.
template <typename Action>
decltype(auto) with_context(std::string_view place, Action&& action) {
  try {
    return std::forward<Action>(action)();
  } catch (const TooLarge& error) {
    fail<TooLarge>("{}: {}", place, error.what());
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  }
}

}  // namespace anygpu
