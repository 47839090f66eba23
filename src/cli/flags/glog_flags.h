// The flags and variables that Caffe's programs have from glog and gflags.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "cli/flags/syntax.h"
#include "cli/output/console.h"

namespace anygpu::cli {

// Every command takes them. Most change nothing.
FlagTable glog_flags();

// `flags` outrank the GLOG_ variables.
LogOptions log_options(const std::string& program, const std::map<std::string, std::string>& flags);

struct ExpandedWords {
  std::vector<std::string> words;
  std::vector<std::string> files;  // the flag files that were read
};

// Puts the lines of each -flagfile in its place.
ExpandedWords with_flag_files(const std::vector<std::string>& words);

}  // namespace anygpu::cli
