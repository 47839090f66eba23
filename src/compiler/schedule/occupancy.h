#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace anygpu {

// A live range, from one stage to another inclusive. It starts out empty.
struct Lifetime {
  size_t first = SIZE_MAX;
  size_t last = 0;
};

// A segment tree over the stages, which records the bytes of a slab that are live in each.
class Occupancy {
 public:
  explicit Occupancy(size_t stages);

  // The lowest offset from which `bytes` are free throughout `lifetime`.
  int64_t lowest_gap(const Lifetime& lifetime, int64_t bytes) const;

  void take(const Lifetime& lifetime, int64_t begin, int64_t end);

 private:
  using Ranges = std::map<int64_t, int64_t>;  // disjoint byte ranges, as a map from start to end

  // A range of stages. Span 1 covers all of them, and spans 2i and 2i + 1 are the halves of span i.
  struct Span {
    Ranges throughout;  // live in all its stages, unless an ancestor records that
    Ranges sometime;    // live in some of its stages, with the same exception
  };

  struct Overlap {
    size_t span;
    bool is_whole;
  };

  // The maximal spans within `lifetime`, and their ancestors.
  std::vector<Overlap> overlaps(const Lifetime& lifetime) const;

  std::vector<Span> spans_;
};

}  // namespace anygpu
