// Caffe's way of writing flags: one dash or two, "=" or a space, before or after the command.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace anygpu::cli {

// After the command, a list flag takes every word up to the next flag.
enum class FlagKind : uint8_t { boolean, single, list };

// By name, without dashes.
using FlagTable = std::map<std::string, FlagKind>;

struct Grammar {
  FlagTable general;  // the flags that need no command
  std::map<std::string, FlagTable> commands;
  FlagTable settings = {};  // those that go with any command, and are not passed on to it
};

struct Call {
  std::string command;             // empty if there is none
  std::vector<std::string> words;  // the command, then "--flag value" and the other arguments
  std::map<std::string, std::string> settings;  // "1" for -name, and "0" for -noname
};

// Refuses commands and flags that the grammar lacks.
Call read_call(const std::vector<std::string>& words, const Grammar& grammar);

// Raises a UsageError that points to the command's help.
[[noreturn]] void reject_call(std::string_view command, std::string_view problem);

}  // namespace anygpu::cli
