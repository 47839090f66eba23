#include "caffe/solver/snapshot_files.h"

#include "caffe/solver/state_files.h"
#include "data/formats/checksums.h"
#include "os/files.h"
#include "os/outputs.h"
#include "os/system_files.h"

namespace anygpu::caffe {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kVersion = 1;

uint32_t checksum_of_history(const proto::SolverState& state) {
  uint32_t sum = 0;
  for (const proto::BlobProto& blob : state.history()) {
    const auto* bytes = reinterpret_cast<const char*>(blob.data().data());
    sum = data::crc32_checksum({bytes, blob.data_size() * sizeof(float)}, sum);
  }
  return sum;
}

bool are_own_weights(const proto::SolverState& state, const fs::path& weights) {
  const proto::Continuation& more = state.continuation();
  return !more.has_weights_checksum() ||
         data::crc32_checksum(os::read_file(weights)) == more.weights_checksum();
}

// A state names its weights relative to the folder in which training ran. Both files may have moved
// since, and another run's weights may now have that name.
fs::path weights_of(const proto::SolverState& state, const fs::path& state_path) {
  if (!state.has_learned_net()) return {};
  fs::path named = state.learned_net();
  const fs::path folder = state_path.parent_path();
  fs::path beside = folder / named.filename();
  std::error_code ignored;
  const fs::path real_folder = fs::weakly_canonical(state_path, ignored).parent_path();
  if (real_folder.parent_path().filename() == kReplacedSnapshots) {
    return real_folder / named.filename();
  }
  if (!os::is_present(beside) || os::is_same_file(named, beside)) return named;
  if (!os::is_present(named)) return beside;
  return !are_own_weights(state, named) && are_own_weights(state, beside) ? beside : named;
}

}  // namespace

void write_snapshot_state(Snapshot snapshot) {
  proto::Continuation& more = *snapshot.state.mutable_continuation();
  more.set_version(kVersion);
  more.set_weights_checksum(data::crc32_checksum(os::read_file(snapshot.weights)));
  more.set_history_checksum(checksum_of_history(snapshot.state));
  write_state_file(snapshot.path, snapshot.state);
}

Snapshot read_snapshot(const fs::path& state) {
  Snapshot snapshot = {state, read_state_file(state), {}};
  const proto::SolverState& read = snapshot.state;
  if (!read.has_iter() || read.iter() < 0 || read.current_step() < 0) {
    fail("\"{}\" is not a .solverstate file; to start from a .caffemodel, use -weights",
         state.string());
  }
  if (read.continuation().version() > kVersion) {
    fail<NewerFormat>(
        "\"{}\" has the format version {}, and this anygpu reads up to {}; install a newer one",
        state.string(), read.continuation().version(), kVersion);
  }
  snapshot.weights = weights_of(read, state);
  return snapshot;
}

bool has_own_weights(const Snapshot& snapshot) {
  return are_own_weights(snapshot.state, snapshot.weights);
}

void check_integrity(const Snapshot& snapshot) {
  // A state that was cut between two fields still parses, and has lost its checksums too.
  const proto::Continuation& more = snapshot.state.continuation();
  const bool is_valid =
      more.has_history_checksum()
          ? checksum_of_history(snapshot.state) == more.history_checksum()
          : snapshot.state.has_current_step() || snapshot.state.history_size() > 0;
  if (!is_valid) fail("it is damaged");
  if (!os::is_present(snapshot.weights)) fail("\"{}\" is missing", snapshot.weights.string());
  if (!has_own_weights(snapshot)) {
    fail("\"{}\" is not as it was written; if that is intended, resume with -snapshot",
         snapshot.weights.string());
  }
}

}  // namespace anygpu::caffe
