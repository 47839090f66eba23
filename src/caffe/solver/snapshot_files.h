// The two files of one snapshot: writing, reading and checking them.
#pragma once

#include <filesystem>
#include <string_view>

#include "caffe/schema/blobs.pb.h"
#include "support/error.h"

namespace anygpu::caffe {

// The folder, beside the snapshots, for those whose names a later run needed. Each such run has a
// numbered folder in it.
constexpr std::string_view kReplacedSnapshots = "replaced_snapshots";

struct Snapshot {
  std::filesystem::path path;  // of the state
  proto::SolverState state;
  std::filesystem::path weights;  // empty if the state names none
};

// Thrown for a snapshot that a newer version of anygpu wrote.
class NewerFormat : public Error {
 public:
  using Error::Error;
};

// Adds the version and the checksums. The weights must have been written already, and the state
// must name the place where they will stay.
void write_snapshot_state(Snapshot snapshot);

// Either file may have been edited on purpose, so a wrong checksum is no error.
Snapshot read_snapshot(const std::filesystem::path& state);

// Whether the weights are those that the state was written with. Caffe's states have no checksum,
// so for them it is true.
bool has_own_weights(const Snapshot& snapshot);

// Fails unless both files are as they were written.
void check_integrity(const Snapshot& snapshot);

}  // namespace anygpu::caffe
