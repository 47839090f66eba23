#include "caffe/solver/snapshot_folder.h"

#include <set>

#include "caffe/proto_files.h"
#include "caffe/solver/state_files.h"
#include "data/gzip.h"
#include "data/hdf5.h"
#include "os/files.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kVersion = 1;

// A snapshot that another anygpu could read. Starting from an older one would overwrite it.
class BeyondThisProgram : public Error {
 public:
  using Error::Error;
};

uint32_t checksum_of_history(const proto::SolverState& state) {
  uint32_t sum = 0;
  for (const proto::BlobProto& blob : state.history()) {
    const auto* bytes = reinterpret_cast<const char*>(blob.data().data());
    sum = data::checksum({bytes, blob.data_size() * sizeof(float)}, sum);
  }
  return sum;
}

// A state names its weights as seen from where training ran. Both may have been moved since.
fs::path weights_of(const proto::SolverState& state, const fs::path& state_path) {
  if (!state.has_learned_net()) return {};
  const fs::path named = state.learned_net();
  const fs::path beside = state_path.parent_path() / named.filename();
  std::error_code ignored;
  return !fs::exists(named, ignored) && fs::exists(beside, ignored) ? beside : named;
}

// A state that was cut between two fields still parses, and has lost its checksums too.
void check_history(const Snapshot& snapshot) {
  const proto::Continuation& more = snapshot.state.continuation();
  const bool is_sound =
      more.has_history_checksum()
          ? checksum_of_history(snapshot.state) == more.history_checksum()
          : snapshot.state.has_current_step() || snapshot.state.history_size() > 0;
  if (!is_sound) fail("it is damaged");
}

void check_weights(const Snapshot& snapshot) {
  const proto::Continuation& more = snapshot.state.continuation();
  const uint32_t sum = data::checksum(os::read_file(snapshot.weights));
  if (more.has_weights_checksum() && sum != more.weights_checksum()) {
    fail("\"{}\" is not as it was written; if that is intended, resume with -snapshot",
         snapshot.weights.string());
  }
}

std::set<std::pair<int, fs::path>, std::greater<>> states_newest_first(const fs::path& start) {
  std::set<std::pair<int, fs::path>, std::greater<>> states;
  for (const fs::path& path : os::paths_starting_with(start)) {
    const fs::path name = is_named_hdf5(path) ? path.stem() : path.filename();
    if (name.extension() != ".solverstate") continue;
    const std::string stem = name.stem().string();
    const size_t skipped = std::min(start.filename().string().size(), stem.size());
    if (const auto iteration = parse_count(stem.substr(skipped))) states.emplace(*iteration, path);
  }
  return states;
}

}  // namespace

fs::path snapshot_path(const proto::SolverParameter& solver, int iteration,
                       std::string_view ending) {
  return fmt::format("{}_iter_{}{}{}", solver.snapshot_prefix(), iteration, ending,
                     solver.snapshot_format() == proto::SolverParameter::HDF5 ? ".h5" : "");
}

void check_snapshots_can_be_written(const std::string& prefix) {
  const os::ScopedRemoval probe(os::temporary_sibling(prefix + "_iter_"));
  try {
    os::write_file_atomically(probe.path(), "");
  } catch (const Error&) {
    const fs::path folder = fs::path(prefix).parent_path();
    fail(R"(cannot write snapshots "{}_iter_*"; the folder "{}" must exist and be writable)",
         prefix, folder.empty() ? "." : folder.string());
  }
}

void write_snapshot_state(Snapshot snapshot) {
  snapshot.state.set_learned_net(snapshot.weights.string());
  proto::Continuation& more = *snapshot.state.mutable_continuation();
  more.set_version(kVersion);
  more.set_weights_checksum(data::checksum(os::read_file(snapshot.weights)));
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
    fail<BeyondThisProgram>(
        "\"{}\" has the format version {}, and this anygpu reads up to {}; install a newer one",
        state.string(), read.continuation().version(), kVersion);
  }
  snapshot.weights = weights_of(read, state);
  return snapshot;
}

std::optional<Snapshot> newest_whole_snapshot(const std::string& prefix,
                                              const std::function<void(const std::string&)>& note) {
  os::remove_temporary_siblings(prefix + "_iter_");
  for (const auto& [iteration, path] : states_newest_first(prefix + "_iter_")) {
    try {
      Snapshot snapshot = read_snapshot(path);
      check_history(snapshot);
      check_weights(snapshot);
      return snapshot;
    } catch (const BeyondThisProgram&) {
      throw;
    } catch (const Error& error) {
      if (is_named_hdf5(path) && !data::has_hdf5()) throw;
      note(fmt::format("Passing over {}: {}", path.string(), error.what()));
    }
  }
  return std::nullopt;
}

}  // namespace anygpu::caffe
