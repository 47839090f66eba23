#include "arrays/core/check_status.h"

#include <map>
#include <unordered_map>

#include "anygpu/array.h"

namespace ag {

using anygpu::Value;

CheckPropagation::CheckPropagation(const std::vector<Value>& inputs,
                                   const std::vector<Value>& nodes,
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

CheckFailures CheckPropagation::propagate(CheckFailures inputs,
                                          std::span<const uint64_t> reports) const {
  CheckFailures by_node = std::move(inputs);
  for (size_t i = 0; i < reports.size(); ++i) {
    const anygpu::CheckMessage& message = *messages_[i];
    by_node.push_back(reports[i] == 0
                          ? nullptr
                          : std::make_shared<const CheckFailure>(CheckFailure{
                                message.text(reports[i]), message.index_type.has_value()}));
  }
  by_node.resize(node_count_);
  // The earliest failure is kept, since it may be the cause of later ones.
  for (const auto& [source, reader] : edges_) {
    if (!by_node[reader]) by_node[reader] = by_node[source];
  }
  return anygpu::permuted(by_node, outputs_);
}

std::shared_ptr<const CheckFailure> CheckStatus::failure() const {
  return results && !results->failures.empty() ? results->failures[output] : nullptr;
}

void CheckStatus::throw_if_failed() const {
  const auto failed = failure();
  if (!failed) return;
  if (failed->is_of_index) throw IndexError(failed->message);
  throw Error(failed->message);
}

}  // namespace ag
