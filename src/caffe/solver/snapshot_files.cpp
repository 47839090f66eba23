#include "caffe/solver/snapshot_files.h"

#include "caffe/io/blobs.h"
#include "caffe/io/proto_files.h"
#include "data/formats/checksums.h"
#include "data/formats/hdf5.h"
#include "os/files.h"
#include "os/outputs.h"
#include "os/system_files.h"

namespace anygpu::caffe {
namespace {

// The message's bytes, under a name that Caffe does not look for.
constexpr auto kContinuation = "anygpu_continuation";

std::string history_name(int index) {
  return fmt::format("history/{}", index);
}

proto::SolverState state_in(const data::Hdf5Reader& file) {
  proto::SolverState state;
  if (!file.has("iter")) return state;
  state.set_iter(file.integer("iter"));
  state.set_current_step(file.integer("current_step"));
  if (file.has("learned_net")) state.set_learned_net(file.text("learned_net"));
  for (int i = 0; file.has(history_name(i)); ++i) {
    *state.add_history() =
        make_blob(file.describe(history_name(i)).shape, file.floats(history_name(i)));
  }
  if (file.has(kContinuation)) {
    const std::vector<uint8_t> bytes = file.bytes(kContinuation);
    if (!state.mutable_continuation()->ParseFromString(std::string(bytes.begin(), bytes.end()))) {
      fail("its \"{}\" is damaged", kContinuation);
    }
  }
  if (file.has("loss_scale")) {
    for (const float scale : file.floats("loss_scale")) state.set_loss_scale(scale);
    state.set_loss_scale_good_steps(file.integer("loss_scale_good_steps"));
  }
  return state;
}

void write_state(data::Hdf5Writer& file, const proto::SolverState& state) {
  file.add_integer("iter", state.iter());
  file.add_integer("current_step", state.current_step());
  file.add_text("learned_net", state.learned_net());
  file.add_group("history");
  for (int i = 0; i < state.history_size(); ++i) {
    const proto::BlobProto& blob = state.history(i);
    file.add_floats(history_name(i), shape_of(blob),
                    {blob.data().data(), static_cast<size_t>(blob.data_size())});
  }
  const std::string bytes = state.continuation().SerializeAsString();
  file.add_bytes(kContinuation, {std::ssize(bytes)},
                 std::vector<uint8_t>(bytes.begin(), bytes.end()));
  if (state.has_loss_scale()) {
    file.add_floats("loss_scale", {1}, std::vector{state.loss_scale()});
    file.add_integer("loss_scale_good_steps", state.loss_scale_good_steps());
  }
  file.commit();
}

// The file's content tells its format.
proto::SolverState read_state_file(const std::filesystem::path& path) {
  if (holds_hdf5(path)) return state_in(*data::read_hdf5(path));
  proto::SolverState state;
  read_binary(path, "a .solverstate file", state);
  return state;
}

// Atomically, and in HDF5 if the name ends in ".h5".
void write_state_file(const std::filesystem::path& path, const proto::SolverState& state) {
  if (is_named_hdf5(path)) return write_state(*data::create_hdf5(path), state);
  write_binary(path, state);
}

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
