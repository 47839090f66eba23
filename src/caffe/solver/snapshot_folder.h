// The snapshots under one prefix: which of them are the last run's, and adding one without
// destroying another. A kill at any moment leaves every snapshot whole, and its run known.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "caffe/schema/solver.pb.h"
#include "caffe/solver/run_record.h"
#include "caffe/solver/snapshot_files.h"
#include "os/file_lock.h"
#include "support/non_copyable.h"

namespace anygpu::caffe {

// `ending` is ".caffemodel" or ".solverstate".
std::filesystem::path snapshot_path(const proto::SolverParameter& solver, int iteration,
                                    std::string_view ending);

inline bool writes_snapshots(const proto::SolverParameter& solver) {
  return solver.snapshot() > 0 || solver.snapshot_after_train();
}

class SnapshotFolder : NonCopyable {
 public:
  // For a run that `resumes` the last one, or else for a new run, from the state `origin` if any.
  SnapshotFolder(const proto::SolverParameter& solver, bool resumes, std::filesystem::path origin);
  ~SnapshotFolder();

  // Makes this the last run under the prefix, and removes what a killed one left half written.
  // Fails if the folder cannot be written, or if another run is at work there.
  void claim();

  // Call this when training begins. Otherwise the destructor restores the previous run's record.
  void confirm_claim();

  // Lets others write under the prefix, until the next add() goes on with the same run.
  void release();

  // The last run's newest whole snapshot. Warns of each newer one that is damaged.
  std::optional<Snapshot> newest() const;

  // Whether this is what add() would write at its iteration.
  bool holds(const Snapshot& snapshot) const;

  // `save_weights` writes the file that it is given. What had the two names is moved aside.
  void add(proto::SolverState state,
           const std::function<void(const std::filesystem::path&)>& save_weights);

 private:
  struct State {
    int iteration;
    std::string name;  // without the prefix
  };

  std::filesystem::path path_of(const State& state) const { return prefix_ + state.name; }
  std::filesystem::path own_file(std::string_view kind) const;
  std::vector<State> states_newest_first() const;
  bool is_earlier(const State& state, const RunRecord& record) const;
  void take_lock();
  void remove_temporaries() const;
  RunRecord record_of_new_run(const RunRecord& last) const;
  void update_record(const RunRecord& record);
  void move_aside(const std::filesystem::path& path);

  proto::SolverParameter solver_;
  std::string prefix_;
  bool resumes_;
  std::filesystem::path origin_;
  std::unique_ptr<os::FileLock> lock_;
  RunRecord record_;
  std::optional<RunRecord> record_to_restore_;
  std::filesystem::path replaced_;  // this run's folder for replaced snapshots, once it needs one
};

}  // namespace anygpu::caffe
