// Every reader of outside bytes that is our own code.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace anygpu::testing {

struct Parser {
  std::string_view name;

  // Whether it took the bytes. An Error is a refusal, and any other end is a fault.
  bool (*takes)(const std::string& bytes);

  // Small inputs that it takes.
  std::vector<std::string> (*samples)();
};

std::span<const Parser> parsers();

}  // namespace anygpu::testing
