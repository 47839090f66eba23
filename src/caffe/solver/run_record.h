// What --resume must know about the last run under a prefix, and cannot see from the snapshots.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace anygpu::caffe {

struct RunRecord {
  // The solver states that were there when it started, and do not lead up to it: each one's name
  // without the prefix, and its fingerprint.
  std::map<std::string, std::string> earlier;

  // The state outside the prefix that it started from, until it has one of its own.
  std::filesystem::path origin;

  bool operator==(const RunRecord&) const = default;
};

// An empty record has no file.
RunRecord read_run_record(const std::filesystem::path& file);
void write_run_record(const std::filesystem::path& file, const RunRecord& record);

// Tells a state from another that somebody puts in its place, and survives copying. It reads only
// the two ends of the file, since a folder may hold many gigabytes of states.
std::string fingerprint_of(const std::filesystem::path& state);

}  // namespace anygpu::caffe
