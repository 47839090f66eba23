// Which arrays depend on a check that failed on the device. A run only notes its inputs. The host
// reads the reports when it needs an array, and follows the graph only if a check has failed.
#pragma once

#include <span>

#include "graph/checks.h"

namespace ag {

struct CheckFailure {
  std::string message;
  bool is_of_index;
};
using CheckFailures = std::vector<std::shared_ptr<const CheckFailure>>;  // null where there is none

// The edges of a graph, without its nodes, which would keep arrays' memory alive.
class CheckPropagation {
 public:
  // `nodes` are those behind the outputs, oldest first.
  CheckPropagation(const std::vector<anygpu::Value>& inputs,
                   const std::vector<anygpu::Value>& nodes,
                   const std::vector<anygpu::Value>& outputs);

  // The failure that reaches each output, given those of the inputs and a report for each check.
  CheckFailures propagate(CheckFailures inputs, std::span<const uint64_t> reports) const;

 private:
  // Nodes are numbered: first the inputs, then one for each report, then the rest.
  std::vector<std::shared_ptr<const anygpu::CheckMessage>> messages_;
  std::vector<std::pair<int, int>> edges_;  // from a node to its reader, oldest reader first
  std::vector<int> outputs_;
  int node_count_ = 0;
};

// What became of the checks behind the outputs of one run.
struct CheckResults {
  bool is_known = false;
  CheckFailures failures = {};  // by output; empty if there is none
};

// Those behind one array. Without results, there are none.
struct CheckStatus {
  std::shared_ptr<const CheckResults> results;
  size_t output = 0;

  bool is_known() const { return !results || results->is_known; }
  bool has_passed() const { return is_known() && !failure(); }

  // For a status that is known.
  std::shared_ptr<const CheckFailure> failure() const;
  void throw_if_failed() const;
};

}  // namespace ag
