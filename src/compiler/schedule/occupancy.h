#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace anygpu {

// From one stage to another, both included. It starts out empty.
struct Lifetime {
  size_t first = SIZE_MAX;
  size_t last = 0;
};

// Which bytes of a slab are taken during which stages.
class Occupancy {
 public:
  explicit Occupancy(size_t stages);

  // The lowest offset from which `bytes` are free throughout `lifetime`.
  int64_t lowest_gap(const Lifetime& lifetime, int64_t bytes) const;

  void take(const Lifetime& lifetime, int64_t begin, int64_t end);

 private:
  using Ranges = std::map<int64_t, int64_t>;  // the end of each, by its start; none touch

  // A run of stages. The halves of span i are spans 2i and 2i + 1, and span 1 has all stages.
  struct Span {
    Ranges throughout;  // without what a longer span holds throughout
    Ranges sometime;    // likewise
  };

  struct Overlap {
    size_t span;
    bool is_whole;
  };

  // The longest spans that lie within `lifetime`, and all that contain one of those.
  std::vector<Overlap> overlaps(const Lifetime& lifetime) const;

  std::vector<Span> spans_;
};

}  // namespace anygpu
