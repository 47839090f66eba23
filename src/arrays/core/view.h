#pragma once

#include <optional>

#include "anygpu/array.h"
#include "graph/value.h"

namespace ag {

// Which elements of a base an array shows: a stretch of them, as a frame, sliced and transposed. A
// view of a view is again a view of the base.
class View {
 public:
  explicit View(const Shape& base) : View(0, base) {}

  Shape shape() const;

  // Takes no array among the indices.
  View indexed(const Indices& indices) const;
  View permuted(const anygpu::Axes& order) const;

  // Nothing where that needs a copy.
  std::optional<View> reshaped(const Shape& shape) const;

  // With `moves`, its offsets are data, so that views which differ only in those share a plan.
  anygpu::Value read(const anygpu::Value& base, bool moves) const;

  // The base, with `values` in place of what the view shows.
  anygpu::Value written(const anygpu::Value& base, const anygpu::Value& values, bool moves) const;

  struct Range {
    int64_t start;
    int64_t step;
    int64_t count;
  };

 private:
  View(int64_t first, const Shape& frame);

  int add_unit_axis();
  anygpu::Axes frame_order() const;
  Range stretch() const;
  anygpu::Value frame_in(const anygpu::Value& base, bool moves) const;

  int64_t first_;
  Shape frame_;
  std::vector<Range> ranges_;  // one per axis of the frame
  anygpu::Axes axes_;          // those that it shows; the others have a count of 1
};

// Gives each Ellipsis, and a missing one at the end, as whole slices.
Indices completed(const Indices& indices, const Shape& shape);

}  // namespace ag
