#pragma once

#include <string>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "anygpu/error.h"

namespace anygpu {

// A wrong call, as opposed to a run that went wrong.
class UsageError : public Error {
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
