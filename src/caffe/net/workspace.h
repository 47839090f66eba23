#pragma once

#include <functional>
#include <optional>
#include <random>
#include <string>
#include <utility>

#include "data/pipeline/record_source.h"
#include "runtime/bound_graph.h"

namespace anygpu::caffe {

// The state of a dry run, which builds nets only to learn their shapes or memory needs.
struct DryRun {
  int64_t batch_limit = INT64_MAX;  // larger batches are cut down to this
  int64_t largest_batch = 0;        // of those that the nets have asked for
};

// What the nets of one run share. It outlives them.
struct Workspace {
  // A negative seed is replaced by a random one.
  explicit Workspace(std::shared_ptr<Device> on, int64_t wanted_seed = -1)
      : device(std::move(on)), arena(device), seed(resolve_seed(wanted_seed)), random(seed) {}

  static int64_t resolve_seed(int64_t wanted_seed) {
    return wanted_seed < 0 ? std::random_device()() : wanted_seed;
  }

  void note(const std::string& text) const {
    if (on_note) on_note(text);
  }

  BoundGraph compile(const std::vector<Assignment>& assignments, const std::vector<Tensor>& reads,
                     const std::vector<Feed>& feeds) const {
    return {device, assignments, reads, feeds, precision, backlog.get()};
  }

  // Call this after plan_job(). Graphs that are made later load at once.
  void load_graphs() { std::move(*std::exchange(backlog, nullptr)).load(); }

  std::shared_ptr<Device> device;
  Arena arena;
  int64_t seed;
  std::mt19937_64 random;
  Precision precision = Precision::fp32;
  data::SourceOpener open_source;
  std::function<void(const std::string&)> on_note;
  std::unique_ptr<Backlog> backlog;
  std::optional<DryRun> dry_run;
};

}  // namespace anygpu::caffe
