#include "support/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/text.h"

namespace anygpu {
namespace {

// How many letters have to be added, removed or replaced.
size_t edit_distance(const std::string& from, const std::string& to) {
  std::vector<size_t> distances(to.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const char letter : from) {
    size_t diagonal = distances[0]++;
    for (size_t i = 1; i <= to.size(); ++i) {
      const size_t best = std::min(
          {distances[i] + 1, distances[i - 1] + 1, diagonal + (letter == to[i - 1] ? 0 : 1)});
      diagonal = std::exchange(distances[i], best);
    }
  }
  return distances.back();
}

}  // namespace

std::optional<std::string> nearest_spelling(std::string_view word,
                                            const std::vector<std::string>& known) {
  std::optional<std::string> nearest;
  size_t limit = word.size() / 3 + 1;
  for (const std::string& candidate : known) {
    if (const size_t distance = edit_distance(lowercase(word), lowercase(candidate));
        distance < limit) {
      nearest = candidate;
      limit = distance;
    }
  }
  return nearest;
}

}  // namespace anygpu
