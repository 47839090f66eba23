// Which arrays are spoilt by a check that failed on the device. A run only notes what it depends
// on. The host reads the reports when it needs an array, and follows the graph if one has failed.
#pragma once

#include <deque>

#include "arrays/core/pool.h"
#include "graph/checks.h"

namespace ag {

// What verifying needs to know of a compiled graph. It holds no node, and so no array's memory.
class CheckedGraph {
 public:
  struct Failure {
    std::string message;
    bool is_of_index;
  };
  using Failures = std::vector<std::shared_ptr<const Failure>>;  // null where there is none

  // `nodes` are those behind the outputs, oldest first.
  CheckedGraph(const std::vector<anygpu::Value>& inputs, const std::vector<anygpu::Value>& nodes,
               const std::vector<anygpu::Value>& outputs);

  size_t check_count() const { return messages_.size(); }

  // The failure that reaches each output, given those of the inputs and a report for each check.
  Failures spread(Failures inputs, std::span<const uint64_t> reports) const;

  // Memory for logging_port(). While it holds zeros, no run's own reports need reading.
  std::optional<Pool::Lease> log;

 private:
  // Nodes are numbered: first the inputs, then one for each report, then the rest.
  std::vector<std::shared_ptr<const anygpu::CheckMessage>> messages_;
  std::vector<std::pair<int, int>> edges_;  // from a node to its reader, oldest reader first
  std::vector<int> outputs_;
  int node_count_ = 0;
};

struct CheckedRun;

// Whether the checks behind one array have passed. Without a run, there are none.
struct Verdict {
  std::shared_ptr<const CheckedRun> run;
  size_t output = 0;

  bool is_open() const;
  bool has_passed() const;
};

struct CheckedRun {
  std::shared_ptr<const CheckedGraph> graph;
  std::optional<Pool::Lease> reports;
  std::vector<Verdict> inputs;

  bool is_open = true;
  CheckedGraph::Failures failures = {};  // by output; empty if there is none
};

// The runs of one device whose checks the host has not yet read.
class OpenRuns {
 public:
  void add(std::shared_ptr<CheckedRun> run) { runs_.push_back(std::move(run)); }
  size_t size() const { return runs_.size(); }

  // Waits for the device.
  void close_all(anygpu::Device& device);

 private:
  std::deque<std::shared_ptr<CheckedRun>> runs_;
};

// For a verdict that is not open.
void throw_if_failed(const Verdict& verdict);

}  // namespace ag
