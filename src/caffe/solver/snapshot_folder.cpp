#include "caffe/solver/snapshot_folder.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "caffe/io/proto_files.h"
#include "data/formats/checksums.h"
#include "data/formats/hdf5.h"
#include "os/files.h"
#include "os/outputs.h"
#include "os/permissions.h"
#include "support/error.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu::caffe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kIteration = "_iter_";

// A run that was just killed holds its lock until the system has taken it down.
constexpr std::chrono::seconds kLongestWaitForLock(3);

// A file PREFIX_iter_N.ENDING. Those of the prefix "PREFIX_iter_5" are not among them.
struct NumberedFile {
  int iteration;
  std::string name;  // without the prefix
  std::string ending;
};

std::vector<NumberedFile> numbered_files(const std::string& prefix) {
  const fs::path start = prefix + std::string(kIteration);
  std::vector<NumberedFile> files;
  for (const fs::path& path : os::paths_starting_with(start)) {
    const std::string rest = path.filename().string().substr(start.filename().string().size());
    const size_t dot = rest.find('.');
    const std::optional<int> iteration = parse_count(rest.substr(0, dot));
    if (!iteration || dot == std::string::npos) continue;
    files.push_back({*iteration, std::string(kIteration) + rest, rest.substr(dot)});
  }
  return files;
}

fs::path temporary_folder(const std::string& prefix, int iteration) {
  return os::temporary_sibling(fmt::format("{}{}{}", prefix, kIteration, iteration));
}

// The folder is private because its files get their permissions only once they are complete.
void create_private_folder(const fs::path& path, const std::string& prefix) {
  std::error_code error;
  fs::create_directory(path, error);
  if (error) {
    fail(R"(cannot write snapshots "{}_iter_*": {}; the folder "{}" must exist and be writable)",
         prefix, error.message(), path.has_parent_path() ? path.parent_path().string() : ".");
  }
  fs::permissions(path, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                  error);
}

fs::path create_numbered_folder(const fs::path& parent) {
  os::create_folders(parent);
  for (int number = 1;; ++number) {
    fs::path folder = parent / std::to_string(number);
    std::error_code error;
    if (fs::create_directory(folder, error)) return folder;
    if (error && error != std::errc::file_exists) {
      fail("cannot create the folder \"{}\": {}", folder.string(), error.message());
    }
  }
}

}  // namespace

fs::path snapshot_path(const proto::SolverParameter& solver, int iteration,
                       std::string_view ending) {
  return fmt::format("{}{}{}{}{}", solver.snapshot_prefix(), kIteration, iteration, ending,
                     solver.snapshot_format() == proto::SolverParameter::HDF5 ? ".h5" : "");
}

SnapshotFolder::SnapshotFolder(const proto::SolverParameter& solver, bool resumes, fs::path origin)
    : solver_(solver),
      prefix_(solver.snapshot_prefix()),
      resumes_(resumes),
      origin_(std::move(origin)) {}

SnapshotFolder::~SnapshotFolder() {
  try {
    if (record_to_restore_) update_record(*record_to_restore_);
  } catch (const Error& error) {
    warn(error.what());
  }
}

void SnapshotFolder::claim() {
  const os::ScopedRemoval trial(temporary_folder(prefix_, 0));
  create_private_folder(trial.path(), prefix_);
  take_lock();
  remove_temporaries();
  record_ = read_run_record(own_file("run"));
  if (resumes_) return;
  record_to_restore_ = record_;
  update_record(record_of_new_run(record_));
}

void SnapshotFolder::confirm_claim() {
  if (!std::exchange(record_to_restore_, std::nullopt) || record_.earlier.empty()) return;
  warn(fmt::format(
      "this is a new run, so --resume will pass over the earlier snapshots {}_iter_* ({} in all). "
      "They are kept, and -snapshot FILE goes on from one",
      prefix_, record_.earlier.size()));
}

void SnapshotFolder::release() {
  lock_.reset();
  resumes_ = true;
}

std::optional<Snapshot> SnapshotFolder::newest() const {
  const RunRecord record = read_run_record(own_file("run"));
  bool has_earlier = false;
  for (const State& state : states_newest_first()) {
    if (is_earlier(state, record)) {
      has_earlier = true;
      continue;
    }
    try {
      Snapshot snapshot = read_snapshot(path_of(state));
      check_integrity(snapshot);
      return snapshot;
    } catch (const NewerFormat&) {
      throw;
    } catch (const UsageError&) {
      throw;
    } catch (const Error& error) {
      if (is_named_hdf5(state.name) && !data::has_hdf5()) throw;
      warn(fmt::format("Passing over {}: {}", path_of(state).string(), error.what()));
    }
  }
  if (!record.origin.empty()) {
    return with_context(
        "the last run wrote no snapshot, and started from one that is of no use now",
        [&] { return read_snapshot(record.origin); });
  }
  if (has_earlier) {
    warn(fmt::format(
        "the last run left no snapshot to resume from, and the files {}_iter_* are an earlier "
        "run's. To go on from one of those, name it with -snapshot",
        prefix_));
  }
  return std::nullopt;
}

bool SnapshotFolder::holds(const Snapshot& snapshot) const {
  const int iteration = snapshot.state.iter();
  return os::is_same_file(snapshot.path, snapshot_path(solver_, iteration, ".solverstate")) &&
         os::is_same_file(snapshot.weights, snapshot_path(solver_, iteration, ".caffemodel"));
}

// Both files are written before anything is moved, so a full disk changes nothing. The old state is
// moved first and the new one last, so that no state ever sits beside the wrong weights.
void SnapshotFolder::add(proto::SolverState state,
                         const std::function<void(const fs::path&)>& save_weights) {
  if (!lock_) claim();
  confirm_claim();
  const fs::path weights = snapshot_path(solver_, state.iter(), ".caffemodel");
  const fs::path path = snapshot_path(solver_, state.iter(), ".solverstate");
  const os::ScopedRemoval temporary(temporary_folder(prefix_, state.iter()));
  const auto temporary_of = [&](const fs::path& file) {
    return temporary.path() / file.filename();
  };
  create_private_folder(temporary.path(), prefix_);
  save_weights(temporary_of(weights));
  state.set_learned_net(weights.string());
  write_snapshot_state({temporary_of(path), std::move(state), temporary_of(weights)});

  for (const fs::path& old : {path, weights}) {
    std::error_code ignored;
    if (fs::is_regular_file(old, ignored)) os::copy_permissions(old, temporary_of(old));
    if (fs::exists(fs::symlink_status(old, ignored))) move_aside(old);
  }
  RunRecord record = record_;
  record.earlier.erase(path.string().substr(prefix_.size()));
  update_record(record);
  for (const fs::path& file : {weights, path}) os::move_file(temporary_of(file), file);
  record.origin.clear();
  update_record(record);
}

// Named by the prefix's hash, so that no pattern that a script has for its snapshots matches it.
fs::path SnapshotFolder::own_file(std::string_view kind) const {
  const fs::path prefix = prefix_;
  const std::string hash = data::sha1_checksum(prefix.filename().string()).substr(0, 12);
  return prefix.parent_path() / fmt::format(".anygpu-{}.{}", hash, kind);
}

std::vector<SnapshotFolder::State> SnapshotFolder::states_newest_first() const {
  std::vector<State> states;
  for (const auto& [iteration, name, ending] : numbered_files(prefix_)) {
    if (ending != ".solverstate" && ending != ".solverstate.h5") continue;
    states.push_back({iteration, name});
  }
  std::ranges::sort(states, std::greater(),
                    [](const State& state) { return std::tie(state.iteration, state.name); });
  return states;
}

bool SnapshotFolder::is_earlier(const State& state, const RunRecord& record) const {
  const auto listed = record.earlier.find(state.name);
  return listed != record.earlier.end() && listed->second == fingerprint_of(path_of(state));
}

void SnapshotFolder::take_lock() {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitForLock;
  while (true) {
    lock_ = os::FileLock::try_to_take(own_file("lock"));
    if (lock_) return;
    if (std::chrono::steady_clock::now() >= deadline) {
      fail(R"(another run is writing the snapshots "{}_iter_*"; stop it, or give this one a )"
           "snapshot_prefix of its own",
           prefix_);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void SnapshotFolder::remove_temporaries() const {
  std::vector<fs::path> paths = os::paths_starting_with(own_file("run."));
  for (const NumberedFile& file : numbered_files(prefix_)) paths.emplace_back(prefix_ + file.name);
  for (const fs::path& path : paths) {
    std::error_code ignored;
    if (os::is_temporary(path)) fs::remove_all(path, ignored);
  }
}

// A run that starts from one of the last run's states keeps that run's older states as its own.
RunRecord SnapshotFolder::record_of_new_run(const RunRecord& last) const {
  const std::vector<State> states = states_newest_first();
  const auto origin = std::ranges::find_if(
      states, [&](const State& state) { return os::is_same_file(path_of(state), origin_); });
  const bool shares_past = origin != states.end() && !is_earlier(*origin, last);
  RunRecord record;
  for (auto state = states.begin(); state != states.end(); ++state) {
    if (state == origin || (shares_past && state > origin && !is_earlier(*state, last))) continue;
    record.earlier[state->name] = fingerprint_of(path_of(*state));
  }
  if (origin == states.end() && !origin_.empty()) record.origin = fs::absolute(origin_);
  return record;
}

void SnapshotFolder::update_record(const RunRecord& record) {
  if (record == record_) return;
  write_run_record(own_file("run"), record);
  record_ = record;
}

void SnapshotFolder::move_aside(const fs::path& path) {
  if (replaced_.empty()) {
    replaced_ = create_numbered_folder(path.parent_path() / kReplacedSnapshots);
    warn(fmt::format(
        R"("{}" exists, so it moves to "{}", like every file whose name this run needs)",
        path.string(), replaced_.string()));
  }
  const fs::path place = replaced_ / path.filename();
  if (!fs::is_symlink(path)) return os::move_file(path, place);
  // A relative link would lead elsewhere from there.
  fs::create_symlink(fs::absolute(path).parent_path() / fs::read_symlink(path), place);
  fs::remove(path);
}

}  // namespace anygpu::caffe
