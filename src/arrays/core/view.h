#pragma once

#include <memory>
#include <optional>

#include "anygpu/array.h"
#include "graph/value.h"

namespace ag {

// Which elements of its base an array shows. A view takes a contiguous range of the base, reshapes
// it to a frame, and then slices and transposes the frame. A view of a view refers to the same
// base. The exception is the reshape of a strided view, which uses that outer view as its base.
class View {
 public:
  explicit View(const Shape& base);

  Shape shape() const;

  // Basic indexing: no index may be an array.
  View indexed(const Indices& indices) const;
  View permuted(const anygpu::Axes& order) const;

  // Nothing where NumPy would copy.
  std::optional<View> reshaped(const Shape& shape) const;

  // Whether it shows a stretch of the base in row-major order.
  bool is_contiguous() const;

  // For two views of one base. False only if they surely share no element.
  bool may_overlap(const View& other) const;

  // With `moves`, the offsets are inputs of the plan, so views that differ only in them share it.
  anygpu::Value read(const anygpu::Value& base, bool moves) const;

  // For each element that it shows, the row-major index in a base of that shape.
  anygpu::Value base_indices(const Shape& base, bool moves) const;

  // The base, with `values` in place of what the view shows.
  anygpu::Value written(const anygpu::Value& base, const anygpu::Value& values, bool moves) const;

  struct Range {
    int64_t start;
    int64_t step;
    int64_t count;
    bool operator==(const Range&) const = default;
  };

  bool operator==(const View& other) const;

 private:
  View(std::shared_ptr<const View> outer, int64_t first, const Shape& frame, Shape strides);

  std::optional<Shape> strides_after_reshape(const Shape& shape) const;
  bool follows(const Shape& frame_strides) const;
  std::pair<int64_t, int64_t> first_and_last() const;

  int add_unit_axis();
  anygpu::Axes frame_order() const;
  Range stretch() const;
  anygpu::Value frame_in(const anygpu::Value& base, bool moves) const;

  anygpu::Value written_within(const anygpu::Value& base, const anygpu::Value& values,
                               bool moves) const;

  std::shared_ptr<const View> outer_;
  int64_t first_;
  Shape frame_;
  Shape strides_;              // of the frame's axes in the base, through all outer views
  std::vector<Range> ranges_;  // one per axis of the frame
  anygpu::Axes axes_;          // those that it shows; the others have a count of 1
};

// Gives each Ellipsis, and a missing one at the end, as whole slices.
Indices completed(const Indices& indices, const Shape& shape);

}  // namespace ag
