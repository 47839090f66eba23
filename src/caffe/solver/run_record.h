// Facts about the last run under a prefix that --resume needs and the snapshots do not hold.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace anygpu::caffe {

struct RunRecord {
  // The solver states of earlier runs, which --resume must skip. Maps each name, without the
  // prefix, to its fingerprint.
  std::map<std::string, std::string> earlier;

  // The state outside the prefix that the run started from. It is cleared at the run's first
  // snapshot.
  std::filesystem::path origin;

  bool operator==(const RunRecord&) const = default;
};

// An empty record has no file.
RunRecord read_run_record(const std::filesystem::path& file);
void write_run_record(const std::filesystem::path& file, const RunRecord& record);

// Identifies a state file by its content, so copying does not change it. It reads only the two ends
// of the file, because a folder may hold many gigabytes of states.
std::string fingerprint_of(const std::filesystem::path& state);

}  // namespace anygpu::caffe
