#include "arrays/core/verdicts.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "anygpu/array.h"

namespace ag {
namespace {

using anygpu::Value;

std::shared_ptr<const CheckedGraph::Failure> failure_of(const Verdict& verdict) {
  if (!verdict.run || verdict.run->failures.empty()) return nullptr;
  return verdict.run->failures[verdict.output];
}

std::vector<uint64_t> read_reports(anygpu::Device& device, const Pool::Lease& memory,
                                   size_t count) {
  std::vector<uint64_t> reports(count);
  device.read({memory.buffer(), 0}, std::as_writable_bytes(std::span(reports)));
  return reports;
}

bool has_failure(std::span<const uint64_t> reports) {
  return std::ranges::any_of(reports, [](uint64_t report) { return report != 0; });
}

}  // namespace

CheckedGraph::CheckedGraph(const std::vector<Value>& inputs, const std::vector<Value>& nodes,
                           const std::vector<Value>& outputs) {
  std::unordered_map<uint64_t, int> numbers;
  for (const Value& input : inputs) numbers[input.id()] = node_count_++;
  std::map<Value, int> reports;
  for (const Value& check : checks_among(nodes)) {
    messages_.push_back(check.as<anygpu::op::Check>()->message);
    reports[check.input(1)] = node_count_++;
  }
  for (const Value& node : nodes) {
    if (!numbers.emplace(node.id(), node_count_).second) continue;
    for (const Value& input : node.inputs())
      edges_.emplace_back(numbers.at(input.id()), node_count_);
    if (node.is<anygpu::op::Check>()) edges_.emplace_back(reports.at(node.input(1)), node_count_);
    ++node_count_;
  }
  for (const Value& output : outputs) outputs_.push_back(numbers.at(output.id()));
}

CheckedGraph::Failures CheckedGraph::spread(Failures inputs,
                                            std::span<const uint64_t> reports) const {
  Failures by_node = std::move(inputs);
  for (size_t i = 0; i < reports.size(); ++i) {
    const anygpu::CheckMessage& message = *messages_[i];
    by_node.push_back(reports[i] == 0
                          ? nullptr
                          : std::make_shared<const Failure>(
                                Failure{message.text(reports[i]), message.index_type.has_value()}));
  }
  by_node.resize(node_count_);
  // The earliest failure is kept, since it may be the cause of later ones.
  for (const auto& [source, reader] : edges_) {
    if (!by_node[reader]) by_node[reader] = by_node[source];
  }
  return anygpu::permuted(by_node, outputs_);
}

bool Verdict::is_open() const {
  return run && run->is_open;
}

bool Verdict::has_passed() const {
  return !is_open() && !failure_of(*this);
}

void OpenRuns::close_all(anygpu::Device& device) {
  std::map<std::shared_ptr<const CheckedGraph>, bool> has_ever_failed;
  for (; !runs_.empty(); runs_.pop_front()) {
    CheckedRun& run = *runs_.front();
    const CheckedGraph& graph = *run.graph;
    std::vector<uint64_t> reports(graph.check_count());
    if (graph.log && run.reports) {
      const auto [entry, is_new] = has_ever_failed.try_emplace(run.graph);
      if (is_new) entry->second = has_failure(read_reports(device, *graph.log, reports.size()));
      if (entry->second) reports = read_reports(device, *run.reports, reports.size());
    }
    if (has_failure(reports) || !std::ranges::all_of(run.inputs, &Verdict::has_passed)) {
      CheckedGraph::Failures inputs;
      for (const Verdict& input : run.inputs) inputs.push_back(failure_of(input));
      run.failures = graph.spread(std::move(inputs), reports);
    }
    run.is_open = false;
    run.graph.reset();
    run.reports.reset();
    run.inputs = {};
  }
}

void throw_if_failed(const Verdict& verdict) {
  const auto failure = failure_of(verdict);
  if (!failure) return;
  if (failure->is_of_index) throw IndexError(failure->message);
  throw Error(failure->message);
}

}  // namespace ag
