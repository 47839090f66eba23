// Caffe's way of writing flags: one dash or two, "=" or a space, before or after the command.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "graph/precision.h"

namespace anygpu::cli {

// After the command, a listed flag takes every word up to the next flag.
enum class FlagKind : uint8_t { on_off, valued, listed };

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

int parse_number(std::string_view flag, std::string_view text, int least);
float parse_real(std::string_view flag, const std::string& text);
Precision parse_precision(std::string_view text);

// The positive numbers in "64,1,28,28" or "256x256".
std::vector<int64_t> parse_extents(std::string_view flag, std::string text);

// The values of --shape, each BLOB=N,C,H,W.
std::map<std::string, std::vector<int64_t>> parse_shapes(const std::vector<std::string>& values);

// The bytes in "4096", "1.5G", "768MiB" or "2 GB". All units are powers of 1024.
int64_t parse_size(std::string_view flag, std::string_view text);

}  // namespace anygpu::cli
