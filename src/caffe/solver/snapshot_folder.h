// The files of snapshots: naming, writing, finding and checking them.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "caffe/schema/blobs.pb.h"
#include "caffe/schema/solver.pb.h"

namespace anygpu::caffe {

struct Snapshot {
  std::filesystem::path path;  // of the state
  proto::SolverState state;
  std::filesystem::path weights;  // empty if the state names none
};

// `ending` is ".caffemodel" or ".solverstate".
std::filesystem::path snapshot_path(const proto::SolverParameter& solver, int iteration,
                                    std::string_view ending);

// Fails unless files whose names start with `prefix` can be written.
void check_snapshots_can_be_written(const std::string& prefix);

// Adds the version and the checksums. The weights must have been written already.
void write_snapshot_state(Snapshot snapshot);

// Either file may have been edited on purpose, so the checksums are not looked at.
Snapshot read_snapshot(const std::filesystem::path& state);

// Tells `note` of each newer one that is damaged, and removes what a killed run left half written.
std::optional<Snapshot> newest_whole_snapshot(const std::string& prefix,
                                              const std::function<void(const std::string&)>& note);

}  // namespace anygpu::caffe
