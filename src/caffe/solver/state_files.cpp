#include "caffe/solver/state_files.h"

#include "caffe/io/blobs.h"
#include "caffe/io/proto_files.h"
#include "data/formats/hdf5.h"
#include "support/error.h"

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

}  // namespace

proto::SolverState read_state_file(const std::filesystem::path& path) {
  if (holds_hdf5(path)) return state_in(*data::read_hdf5(path));
  proto::SolverState state;
  read_binary(path, "a .solverstate file", state);
  return state;
}

void write_state_file(const std::filesystem::path& path, const proto::SolverState& state) {
  if (is_named_hdf5(path)) return write_state(*data::create_hdf5(path), state);
  write_binary(path, state);
}

}  // namespace anygpu::caffe
