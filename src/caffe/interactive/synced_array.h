// The data or the diff of a blob, wherever its newest values are.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/net/parameter.h"
#include "caffe/net/workspace.h"

namespace anygpu::caffe::interactive {

class DeferredRun;

// Device memory that only grows, so that compiled graphs stay bound to it while shapes change.
class Storage {
 public:
  Storage() = default;
  explicit Storage(const Tensor& tensor) : tensor_(tensor), capacity_(tensor.type().bytes()) {}

  // New memory comes from the arena, if there is one.
  const Tensor& fit(const std::shared_ptr<Device>& device, const Shape& shape,
                    Arena* arena = nullptr);

 private:
  Tensor tensor_;
  int64_t capacity_ = -1;
};

// Its values are on the host, on the device, all equal, or deferred: a run has skipped them, and
// can compute them when they are asked for.
class SyncedArray : NonCopyable {
 public:
  // Deferred arrays are computed together with the others of their role.
  enum class Role : uint8_t { data, diff, saved, parameter };
  using HostValues = std::shared_ptr<std::vector<float>>;

  // It starts as zeros.
  explicit SyncedArray(Role role, Shape shape = {}) : role_(role), shape_(std::move(shape)) {}
  explicit SyncedArray(const Parameter& parameter);

  Role role() const { return role_; }
  const Shape& shape() const { return shape_; }
  Layout layout() const { return layout_.value_or(Layout::plain(shape_)); }
  const Shape& stored_shape() const { return layout_ ? layout_->stored : shape_; }

  // Keeps the values in their order if they are no fewer than the shape needs.
  void reshape(const Shape& shape);
  void fill(const Shape& shape, float value);

  // From now on it is stored like a parameter that has this layout.
  void set_layout(const Layout& layout);

  // The values in Caffe's order, followed by unused ones. A caller that keeps the pointer has a
  // view: what it writes is noticed, and refresh_views() shows it newer values.
  HostValues host();
  void refresh_views();

  // Whether it has lately been read after each write, and so is worth storing.
  bool is_watched() const { return was_read_ && was_read_before_; }
  void watch() { was_read_ = was_read_before_ = true; }

  // The value of all elements, if that is known without looking at them.
  std::optional<float> uniform();
  const std::shared_ptr<DeferredRun>& deferred() const { return deferred_; }
  bool is_on_device();

  // Reading it on a device takes these two steps. Only the second overwrites older values there.
  Tensor reserve(Workspace& workspace);
  void upload();

  // Writing it takes target(), discard(), preserve_for_readers(), the run and set_stored(), or only
  // discard() and set_deferred().
  Tensor target(const std::shared_ptr<Device>& device, const Shape& stored_shape,
                Arena* arena = nullptr);
  void discard();
  void preserve_for_readers();
  void set_stored(const Tensor& tensor);
  void set_deferred(const Shape& stored_shape, std::shared_ptr<DeferredRun> run);

  // The run may need the values that are on the device now.
  void add_reader(const std::shared_ptr<DeferredRun>& run);

 private:
  size_t count() const { return element_count(shape_); }
  void invalidate(const Shape& stored_shape);
  void materialize();
  void download();
  void notice_edits();
  std::string host_checksum() const;

  Role role_;
  Shape shape_;
  std::optional<Layout> layout_;

  std::optional<float> uniform_ = 0.F;
  std::shared_ptr<DeferredRun> deferred_;
  std::vector<std::weak_ptr<DeferredRun>> readers_;

  Storage storage_;
  Tensor tensor_;
  bool is_on_device_ = false;

  HostValues host_;
  bool is_on_host_ = false;
  bool may_be_edited_ = false;
  std::string checksum_;  // of host_, when it was last looked at

  bool was_read_ = false;         // since the last write
  bool was_read_before_ = false;  // between the last two writes
};

using Array = std::shared_ptr<SyncedArray>;

}  // namespace anygpu::caffe::interactive
