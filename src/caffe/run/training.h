// Training a net as a solver file describes it.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/io/model.h"
#include "data/pipeline/record_source.h"
#include "graph/precision.h"

namespace anygpu {
class Device;
}

namespace anygpu::distributed {
class Communicator;
class Timeline;
}  // namespace anygpu::distributed

namespace anygpu::caffe {

class SnapshotFolder;
struct SolverDefinition;

// A solver file, parsed and checked.
class Solver {
 public:
  static Solver from_file(const std::filesystem::path& path);

  // `name` stands for the file in error messages. The text may hold its net in `net_param`.
  static Solver from_text(const std::string& text, const std::string& name);

  // Whether the file says `solver_mode: CPU`.
  bool asks_for_cpu() const;
  std::optional<int> device_id() const;

  const SolverDefinition& definition() const { return *definition_; }

 private:
  std::shared_ptr<const SolverDefinition> definition_;
};

// A blob that is being learned.
struct WeightsView {
  std::string layer;
  int blob = 0;  // among the layer's

  // In no particular order. It waits for the device, and works until train() returns.
  std::function<std::vector<float>()> read;
};

struct TrainingStart {
  std::string net_name;
  std::string lr_policy;
  int first_iteration = 0;  // not 0 when resuming
  int max_iterations = 0;
  int64_t images_per_iteration = 0;  // the batch times iter_size, on all replicas
  int display = 0;
  std::vector<WeightsView> weights = {};
};

struct LossReport {
  int iteration = 0;
  float loss = 0;  // averaged over the last average_loss iterations
  float learning_rate = 0;
  std::vector<Output> outputs;
  std::optional<float> loss_scale = {};  // in fp16, as this iteration left it
};

struct TestReport {
  int iteration = 0;
  int net = 0;
  std::optional<float> loss;    // with test_compute_loss
  std::vector<Output> outputs;  // averaged over test_iter batches
};

enum class SnapshotFile : uint8_t { weights, solver_state };

struct TrainingRequest {
  bool snapshot = false;
  bool stop = false;  // also writes a snapshot, unless the solver wants none at all
  bool loss = false;  // calls on_loss for the next iteration, which waits for the device
};

// Receives training's events, on the thread that called train().
class TrainingObserver {
 public:
  virtual ~TrainingObserver() = default;

  // What Caffe would log beside its progress, such as a layer that a weights file does not match.
  virtual void on_note(const std::string& /*text*/) {}
  virtual void on_start(const TrainingStart& /*start*/) {}

  // After each iteration is enqueued; the device may be a little behind. Must be cheap.
  virtual TrainingRequest on_iteration(int /*iterations_done*/) { return {}; }

  // During and after each batch of a test, likewise. Stopping leaves the test without a report.
  virtual TrainingRequest on_test_batch() { return {}; }

  // Whether a stop would now have something to save: true once the device has ended the first
  // iteration, if the solver wants snapshots, and false when only the last reports remain.
  virtual void on_unsaved_work(bool /*has_any*/) {}

  // Every `display` iterations, and on request.
  virtual void on_loss(const LossReport& /*report*/) {}

  // The loss after the last update, if `display` divides max_iter.
  virtual void on_final_loss(int /*iteration*/, float /*loss*/) {}

  virtual void on_test_start(int /*iteration*/, int /*net*/) {}
  virtual void on_test(const TestReport& /*report*/) {}

  // Before the file is written.
  virtual void on_snapshot(SnapshotFile /*kind*/, const std::filesystem::path& /*path*/) {}
};

struct TrainingOptions {
  std::vector<std::filesystem::path> weights;  // to fine-tune; later files override earlier ones
  std::filesystem::path snapshot;              // a solver state to resume from
  bool resumes = false;  // the last run's newest snapshot; only without one do `weights` count
  std::optional<int> level;
  std::vector<std::string> stages;
  Precision precision = Precision::fp32;
  std::optional<int64_t> memory_limit;  // in bytes; else the device's own budget
  data::SourceOpener open_source;
  std::shared_ptr<SnapshotFolder> snapshots;  // from claim_snapshots(); else train() claims them

  // With a communicator, every replica calls train(). Only the leader reads weights and snapshots,
  // tests, reports and writes snapshots. The other replicas' observers get only on_iteration() and
  // on_unsaved_work().
  distributed::Communicator* communicator = nullptr;
  distributed::Timeline* timeline = nullptr;  // for what the exchange of gradients does
};

struct TrainingResult {
  int iterations = 0;
  bool stopped_early = false;
};

// Records the new run as the last one under the solver's prefix, so that --resume cannot continue
// an older run if this one is killed early. Call it before any slow work that precedes train(). If
// the result is destroyed before training begins, the record is undone.
std::shared_ptr<SnapshotFolder> claim_snapshots(const Solver& solver,
                                                const TrainingOptions& options);

// Returns when the device has finished. Fails if the loss becomes NaN or infinite.
TrainingResult train(const Solver& solver, const std::shared_ptr<Device>& device,
                     const TrainingOptions& options, TrainingObserver& observer);

}  // namespace anygpu::caffe
