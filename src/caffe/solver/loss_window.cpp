#include "caffe/solver/loss_window.h"

#include <algorithm>
#include <numeric>

namespace anygpu::caffe {

LossWindow::LossWindow(Arena& arena, int64_t size)
    : size_(size),
      losses_(arena.allocate("losses", {size == 1 ? Shape{} : Shape{size}})),
      slot_(input("loss slot", {{}, DType::int32})) {}

void LossWindow::add_to(Work& work, const Value& loss) const {
  if (size_ == 1) {
    work.assignments.push_back({losses_, loss});
    return;
  }
  work.assignments.push_back(
      {losses_, where(equal(iota({size_}, 0), slot_), loss, losses_.value())});
  work.feeds.push_back(slot_);
}

void LossWindow::advance(Program& program) {
  if (size_ > 1) program.set(slot_, static_cast<int32_t>(count_ % size_));
  ++count_;
}

float LossWindow::mean(std::optional<float> newest) const {
  std::vector<float> losses = losses_.read();
  if (newest) losses[count_ % size_] = *newest;
  const int64_t filled = std::min(count_ + (newest ? 1 : 0), size_);
  const double sum = std::accumulate(losses.begin(), losses.begin() + filled, 0.0);
  return static_cast<float>(sum / static_cast<double>(filled));
}

}  // namespace anygpu::caffe
