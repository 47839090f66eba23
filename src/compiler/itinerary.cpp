#include "compiler/itinerary.h"

namespace anygpu {

void Itinerary::follow(size_t kernel_count, const Runner& run) {
  follow(0, kernel_count, 0, run);
}

// Returns the first repetition that lies beyond `end`.
size_t Itinerary::follow(size_t first, size_t end, size_t next_repetition, const Runner& run) {
  while (next_repetition < repetitions_.size() && repetitions_[next_repetition].first < end) {
    const size_t current = next_repetition;
    const Repetition& repetition = repetitions_[current];
    run(first, repetition.first);
    int64_t& step = steps_[current];
    for (step = 0; step < repetition.steps; ++step) {
      next_repetition = follow(repetition.first, repetition.end, current + 1, run);
    }
    step = 0;
    first = repetition.end;
  }
  run(first, end);
  return next_repetition;
}

int64_t Itinerary::distance(const Motion& motion) const {
  int64_t total = 0;
  for (const auto& [repetition, bytes] : motion) total += steps_[repetition] * bytes;
  return total;
}

int64_t Itinerary::visits(size_t kernel) const {
  int64_t count = 1;
  for (const auto& [first, end, steps] : repetitions_) {
    if (first <= kernel && kernel < end) count *= steps;
  }
  return count;
}

}  // namespace anygpu
