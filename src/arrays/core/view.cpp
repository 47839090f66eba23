#include "arrays/core/view.h"

#include <algorithm>

#include "arrays/core/runner.h"
#include "arrays/core/scalars.h"
#include "ops/arrays.h"
#include "support/error.h"

namespace ag {
namespace {

using anygpu::element_count;
using anygpu::fail;
using Range = View::Range;

// Offsets up to this stay constants, so that stencils keep their vector loads. Larger ones tend to
// change in a loop.
constexpr int64_t kLastFixedStart = 3;

// A part this many times smaller than its base is scattered into it. A larger one is selected in a
// pass over the base, which fuses with other work.
constexpr int64_t kSmallShare = 4;

Range range_of(const Slice& slice, int64_t extent) {
  if (slice.step == 0) fail("a slice's step cannot be zero");
  const int64_t step = std::clamp(slice.step, -extent - 1, extent + 1);
  const int64_t low = step > 0 ? 0 : -1;
  const auto end = [&](std::optional<int64_t> given, bool is_low) {
    if (!given) return is_low ? low : low + extent;
    return std::clamp(*given < 0 ? *given + extent : *given, low, low + extent);
  };
  const int64_t start = end(slice.start, step > 0);
  const int64_t distance = (end(slice.stop, step < 0) - start) * (step > 0 ? 1 : -1);
  return {start, step, distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0};
}

Range within(const Range& outer, const Range& inner) {
  if (inner.count == 0) return {0, 1, 0};
  return {outer.start + inner.start * outer.step, inner.count > 1 ? outer.step * inner.step : 1,
          inner.count};
}

// One axis of a view, between a tensor and its part.
class Cut {
 public:
  Cut(const Range& range, int axis, int64_t extent, bool moves)
      : axis_(axis),
        extent_(extent),
        count_(range.count),
        step_(std::abs(range.step)),
        reverses_(range.step < 0),
        start_(reverses_ ? range.start - (count_ - 1) * step_ : range.start) {
    if (moves && start_ > kLastFixedStart) moving_start_ = scalar(start_, DType::int32);
  }

  Value taken_from(const Value& x) const {
    if (moving_start_)
      return turned(gather(x, places(count_, x.rank()) * as_double(step_) + moving_start_, axis_));
    return turned(slice(x, only(start_, 0, x), only(step_, 1, x),
                        anygpu::with_extent(x.shape(), axis_, count_)));
  }

  // Moves the part's elements to their indices in the whole. Those between them are undefined.
  Value spread(const Value& part) const {
    if (count_ == 1) return part;
    if (moving_start_) {
      return gather(turned(part),
                    map(anygpu::ScalarOp::quotient, distances(part.rank()), as_double(step_)),
                    axis_);
    }
    return pad(turned(part), only(start_, 0, part), only(step_, 1, part),
               anygpu::with_extent(part.shape(), axis_, extent_), 0);
  }

  Value restricted(const Value& mask, int rank) const {
    if (count_ == extent_) return mask;
    Value own = is_within(distances(rank), (count_ - 1) * step_ + 1);
    if (step_ > 1)
      own = logical_and(
          own, equal(map(anygpu::ScalarOp::remainder, distances(rank), as_double(step_)), 0));
    return mask ? logical_and(mask, own) : own;
  }

 private:
  static double as_double(int64_t number) { return static_cast<double>(number); }

  Shape only(int64_t here, int64_t elsewhere, const Value& x) const {
    return anygpu::with_extent(Shape(x.rank(), elsewhere), axis_, here);
  }

  Value turned(const Value& x) const { return reverses_ ? flip(x, {axis_}) : x; }
  Value places(int64_t count, int rank) const {
    return align_at(anygpu::iota({count}, 0), axis_, rank);
  }

  Value distances(int rank) const {
    return moving_start_ ? places(extent_, rank) - moving_start_
                         : places(extent_, rank) - as_double(start_);
  }

  int axis_;
  int64_t extent_;
  int64_t count_;
  int64_t step_;
  bool reverses_;
  int64_t start_;  // the lowest index
  Value moving_start_;
};

Value replaced(const Value& whole, Value part, const std::vector<Range>& ranges, bool moves) {
  Value mask;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const Cut cut(ranges[axis], axis, whole.extent(axis), moves);
    part = cut.spread(part);
    mask = cut.restricted(mask, whole.rank());
  }
  return mask ? where(mask, part, whole) : part;
}

Shape row_major_strides(const Shape& shape) {
  const int rank = static_cast<int>(shape.size());
  Shape strides;
  for (int axis = 0; axis < rank; ++axis) strides.push_back(element_count(shape, axis + 1, rank));
  return strides;
}

int axes_taken_by(const Index& index) {
  const auto* array = std::get_if<Array>(&index.part);
  if (array != nullptr && array->dtype() == DType::boolean) return array->ndim();
  return std::holds_alternative<NewAxis>(index.part) || std::holds_alternative<Ellipsis>(index.part)
             ? 0
             : 1;
}

}  // namespace

Indices completed(const Indices& indices, const Shape& shape) {
  int64_t missing = std::ssize(shape);
  for (const Index& index : indices) missing -= axes_taken_by(index);
  if (missing < 0)
    fail<IndexError>("too many indices for an array of shape {}", anygpu::to_string(shape));
  const auto is_ellipsis = [](const Index& index) {
    return std::holds_alternative<Ellipsis>(index.part);
  };
  if (std::ranges::count_if(indices, is_ellipsis) > 1)
    fail<IndexError>("an index can have only one ellipsis");
  Indices all = indices;
  auto place = std::ranges::find_if(all, is_ellipsis);
  if (place != all.end()) place = all.erase(place);
  all.insert(place, missing, Slice{});
  return all;
}

View::View(const Shape& base) : View(nullptr, 0, base, row_major_strides(base)) {}

View::View(std::shared_ptr<const View> outer, int64_t first, const Shape& frame, Shape strides)
    : outer_(std::move(outer)),
      first_(first),
      frame_(frame),
      strides_(std::move(strides)),
      axes_(anygpu::all_axes(static_cast<int>(frame.size()))) {
  for (const int64_t extent : frame) ranges_.push_back({0, 1, extent});
}

Shape View::shape() const {
  Shape shape;
  for (const int axis : axes_) shape.push_back(ranges_[axis].count);
  return shape;
}

// Reuses a hidden unit axis if there is one, so that frames do not grow.
int View::add_unit_axis() {
  for (int axis = 0; axis < std::ssize(frame_); ++axis) {
    if (ranges_[axis].count == 1 && std::ranges::count(axes_, axis) == 0) return axis;
  }
  frame_.push_back(1);
  strides_.push_back(1);
  ranges_.push_back({0, 1, 1});
  return static_cast<int>(frame_.size()) - 1;
}

View View::indexed(const Indices& indices) const {
  View view = *this;
  int shown = 0;
  int given = 0;
  for (const Index& index : completed(indices, shape())) {
    if (std::holds_alternative<NewAxis>(index.part)) {
      const int axis = view.add_unit_axis();
      view.axes_.insert(view.axes_.begin() + shown++, axis);
      continue;
    }
    Range& range = view.ranges_[view.axes_[shown]];
    if (const auto* slice = std::get_if<Slice>(&index.part)) {
      range = within(range, range_of(*slice, range.count));
      ++shown;
    } else {
      const int64_t position = std::get<int64_t>(index.part);
      if (position < -range.count || position >= range.count) {
        fail<IndexError>("index {} is out of bounds for axis {} with size {}", position, given,
                         range.count);
      }
      range = within(range, {position < 0 ? position + range.count : position, 1, 1});
      view.axes_.erase(view.axes_.begin() + shown);
    }
    ++given;
  }
  return view;
}

View View::permuted(const anygpu::Axes& order) const {
  View view = *this;
  view.axes_ = anygpu::permuted(axes_, order);
  return view;
}

std::optional<View> View::reshaped(const Shape& shape) const {
  if (element_count(shape) == 0) return View(shape);
  View view = *this;
  std::erase_if(view.axes_, [&](int axis) { return ranges_[axis].count == 1; });
  Shape extents = shape;
  std::erase(extents, 1);
  if (extents == view.shape()) {
    for (int64_t place = 0; place < std::ssize(shape); ++place) {
      if (shape[place] != 1) continue;
      const int axis = view.add_unit_axis();
      view.axes_.insert(view.axes_.begin() + place, axis);
    }
    return view;
  }
  const std::optional<Shape> strides = view.strides_after_reshape(shape);
  if (!strides) return std::nullopt;
  if (follows(row_major_strides(frame_))) {
    return View(outer_, first_and_last().first, shape, *strides);
  }
  return View(std::make_shared<const View>(*this), 0, shape, *strides);
}

// For a view without unit axes. An axis can be split, and two merge if the first steps over the
// whole second.
std::optional<Shape> View::strides_after_reshape(const Shape& shape) const {
  Shape strides(shape.size());
  auto next = axes_.rbegin();
  int64_t stride = 1;
  int64_t left = 1;  // of the old axes that are taken so far, in steps of `stride`
  for (size_t axis = shape.size(); axis-- > 0;) {
    for (; left % shape[axis] != 0; ++next) {
      const int64_t own = ranges_[*next].step * strides_[*next];
      if (left == 1) stride = own;
      if (own != stride * left) return std::nullopt;
      left *= ranges_[*next].count;
    }
    strides[axis] = stride;
    stride *= shape[axis];
    left /= shape[axis];
  }
  return strides;
}

// Whether its elements lie one after the other, if the frame's axes have these strides.
bool View::follows(const Shape& frame_strides) const {
  int64_t stride = 1;
  for (size_t place = axes_.size(); place-- > 0;) {
    const int axis = axes_[place];
    if (ranges_[axis].count > 1 && ranges_[axis].step * frame_strides[axis] != stride) return false;
    stride *= ranges_[axis].count;
  }
  return true;
}

bool View::is_contiguous() const {
  return follows(strides_);
}

// The lowest and the highest index that it shows, within the outer view if there is one.
std::pair<int64_t, int64_t> View::first_and_last() const {
  const Shape strides = row_major_strides(frame_);
  std::pair ends(first_, first_);
  for (size_t axis = 0; axis < frame_.size(); ++axis) {
    const auto& [start, step, count] = ranges_[axis];
    ends.first += std::min(start, start + (count - 1) * step) * strides[axis];
    ends.second += std::max(start, start + (count - 1) * step) * strides[axis];
  }
  return ends;
}

bool View::may_overlap(const View& other) const {
  if (element_count(shape()) == 0 || element_count(other.shape()) == 0) return false;
  if (outer_) return other.may_overlap(*outer_);
  if (other.outer_) return may_overlap(*other.outer_);
  const auto [first, last] = first_and_last();
  const auto [others_first, others_last] = other.first_and_last();
  return first <= others_last && others_first <= last;
}

bool View::operator==(const View& other) const {
  const bool same_outer =
      outer_ && other.outer_ ? *outer_ == *other.outer_ : outer_ == other.outer_;
  return same_outer && first_ == other.first_ && frame_ == other.frame_ &&
         ranges_ == other.ranges_ && axes_ == other.axes_;
}

anygpu::Axes View::frame_order() const {
  anygpu::Axes order = axes_;
  for (int axis = 0; axis < std::ssize(frame_); ++axis) {
    if (std::ranges::count(axes_, axis) == 0) order.push_back(axis);
  }
  return order;
}

Range View::stretch() const {
  return {first_, 1, element_count(frame_)};
}

Value View::frame_in(const Value& base, bool moves) const {
  if (element_count(frame_) == base.size()) return reshape(base, frame_);
  return reshape(Cut(stretch(), 0, base.size(), moves).taken_from(reshape(base, {base.size()})),
                 frame_);
}

Value View::read(const Value& base, bool moves) const {
  if (element_count(shape()) == 0) return anygpu::full(shape(), 0, base.dtype());
  Value x = frame_in(outer_ ? outer_->read(base, moves) : base, moves);
  for (int axis = 0; axis < x.rank(); ++axis)
    x = Cut(ranges_[axis], axis, frame_[axis], moves).taken_from(x);
  return reshape(transpose(x, frame_order()), shape());
}

Value View::base_indices(const Shape& base, bool moves) const {
  return read(anygpu::flat_indices(base, DType::int32), moves);
}

Value View::written(const Value& base, const Value& values, bool moves) const {
  if (values.size() == 0) return base;
  if (base.size() >= kInPlaceElements && values.size() * kSmallShare <= base.size()) {
    return scatter(base_indices(base.shape(), moves), values, base);
  }
  if (!outer_) return written_within(base, values, moves);
  return outer_->written(base, written_within(outer_->read(base, moves), values, moves), moves);
}

Value View::written_within(const Value& base, const Value& values, bool moves) const {
  Shape counts = shape();
  counts.resize(frame_.size(), 1);
  const Value part = transpose(reshape(values, counts), anygpu::inverse(frame_order()));
  const Value frame = replaced(frame_in(base, moves), part, ranges_, moves);
  if (frame.size() == base.size()) return reshape(frame, base.shape());
  return reshape(
      replaced(reshape(base, {base.size()}), reshape(frame, {frame.size()}), {stretch()}, moves),
      base.shape());
}

}  // namespace ag
