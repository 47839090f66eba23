#include "runtime/batch_search.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace anygpu {
namespace {

// Memory is nearly linear in the batch, so the search starts with secant steps, and then bisects.
constexpr int kMostEstimates = 8;

struct Sample {
  double batch;
  double share;
};

// Where the line through the latest two samples reaches a share of 1.
std::optional<double> estimate(const std::vector<Sample>& samples) {
  if (samples.size() < 2) return std::nullopt;
  const Sample& last = samples.back();
  const Sample& before = samples[samples.size() - 2];
  const double slope = (last.share - before.share) / (last.batch - before.batch);
  if (slope <= 0) return std::nullopt;
  return last.batch + (1 - last.share) / slope;
}

}  // namespace

int64_t largest_batch(int64_t too_large, const ShareOfBatch& share_of) {
  int64_t fitting = 0;
  std::vector<Sample> samples;
  for (int tries = 0; fitting + 1 < too_large; ++tries) {
    const auto least = static_cast<double>(fitting + 1);
    const auto most = static_cast<double>(too_large - 1);
    const double middle = tries == 0 ? 1 : std::sqrt(least * most);
    const double guess = tries <= kMostEstimates ? estimate(samples).value_or(middle) : middle;
    const auto batch = static_cast<int64_t>(std::clamp(guess, least, most));
    const std::optional<double> share = share_of(batch);
    (share && *share <= 1 ? fitting : too_large) = batch;
    if (share) {
      samples.push_back({static_cast<double>(batch), *share});
    } else if (!samples.empty()) {
      samples.erase(samples.begin(), samples.end() - 1);  // they gave a bad estimate
    }
  }
  return fitting;
}

}  // namespace anygpu
