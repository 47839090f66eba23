#include "caffe/solver/loss_window.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/operators.h"

namespace anygpu::caffe {

LossWindow::LossWindow(Arena& arena, int64_t size)
    : size_(size),
      losses_(arena.allocate("losses", {size == 1 ? Shape{} : Shape{size}})),
      steps_since_divergence_(arena.allocate("steps since divergence", {{}, DType::int32})),
      slot_(input("loss slot", {{}, DType::int32})) {}

void LossWindow::add_to(Work& work, const Value& loss) const {
  const Value& steps = steps_since_divergence_.value();
  const Value is_valid = logical_and(less(abs(loss), INFINITY), equal(steps, 0));
  work.assignments.push_back({steps_since_divergence_, where(is_valid, steps, steps + 1)});
  if (size_ == 1) {
    work.assignments.push_back({losses_, loss});
    return;
  }
  work.assignments.push_back(
      {losses_, where(equal(iota({size_}, 0), slot_), loss, losses_.value())});
  work.feeds.push_back(slot_);
}

void LossWindow::advance(BoundGraph& graph) {
  if (size_ > 1) graph.set(slot_, static_cast<int32_t>(count_ % size_));
  ++count_;
}

float LossWindow::mean(std::optional<float> newest) const {
  std::vector<float> losses = recent();
  if (newest) losses.push_back(*newest);
  const int64_t count = std::min<int64_t>(std::ssize(losses), size_);
  const double sum = std::accumulate(losses.end() - count, losses.end(), 0.0);
  return static_cast<float>(sum / static_cast<double>(count));
}

std::vector<float> LossWindow::recent() const {
  std::vector<float> losses = losses_.read();
  std::ranges::rotate(losses, losses.begin() + count_ % size_);
  return {losses.end() - std::min(count_, size_), losses.end()};
}

void LossWindow::restore(std::vector<float> recent) {
  count_ = std::min<int64_t>(std::ssize(recent), size_);
  recent.erase(recent.begin(), recent.end() - count_);
  recent.resize(size_);
  losses_.write(recent);
}

}  // namespace anygpu::caffe
