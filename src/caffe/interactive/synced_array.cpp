#include "caffe/interactive/synced_array.h"

#include <algorithm>
#include <utility>

#include "caffe/interactive/deferred_run.h"
#include "runtime/memory_limits.h"
#include "support/error.h"
#include "support/hash.h"

namespace anygpu::caffe::interactive {

const Tensor& Storage::fit(const std::shared_ptr<Device>& device, const Shape& shape,
                           Arena* arena) {
  const TensorType type = {shape};
  const int64_t bytes = type.bytes();
  if (tensor_.device() != device) capacity_ = -1;
  if (bytes <= capacity_) {
    if (type != tensor_.type()) tensor_ = Tensor(device, tensor_.address(), "blob", type);
  } else if (arena != nullptr) {
    *this = Storage(arena->allocate("parameter", type));
  } else {
    check_fits_one_buffer(device->info(), "a blob", bytes);
    const int64_t roomy = std::clamp(capacity_ * 3 / 2, bytes, device->info().max_buffer_bytes);
    tensor_ = Tensor(device, {device->allocate(roomy)}, "blob", type);
    capacity_ = roomy;
  }
  return tensor_;
}

SyncedArray::SyncedArray(const Parameter& parameter)
    : role_(Role::parameter),
      shape_(parameter.shape),
      layout_(parameter.layout),
      storage_(parameter.tensor) {
  set_stored(parameter.tensor);
}

void SyncedArray::reshape(const Shape& shape) {
  if (shape == shape_) return;
  const bool fits = element_count(shape) <= element_count(shape_);
  const std::optional<float> value = uniform();
  if (fits && !value) host();
  // Graphs that expect the old layout must not find the array in its old place.
  if (std::exchange(layout_, std::nullopt)) storage_ = {};
  if (!fits || value) return fill(shape, value.value_or(0));
  shape_ = shape;
  is_on_device_ = false;
}

void SyncedArray::fill(const Shape& shape, float value) {
  invalidate(shape);
  uniform_ = value;
}

void SyncedArray::set_layout(const Layout& layout) {
  if (layout_ == layout) return;
  if (!uniform()) host();
  is_on_device_ = false;
  layout_ = layout;
}

SyncedArray::HostValues SyncedArray::host() {
  was_read_ = true;
  if (!is_on_host_) {
    materialize();
    download();
    is_on_host_ = true;
    checksum_ = host_checksum();
  }
  may_be_edited_ = true;
  return host_;
}

void SyncedArray::refresh_views() {
  if (host_.use_count() > 1) host();
}

std::optional<float> SyncedArray::uniform() {
  if (uniform_) notice_edits();
  return uniform_;
}

bool SyncedArray::is_on_device() {
  if (is_on_device_) notice_edits();
  return is_on_device_;
}

Tensor SyncedArray::reserve(Workspace& workspace) {
  was_read_ = true;
  materialize();
  notice_edits();
  if (is_on_device_ && tensor_.device() != workspace.device) {
    host();
    is_on_device_ = false;
  }
  if (!is_on_device_) tensor_ = target(workspace.device, stored_shape(), &workspace.arena);
  return tensor_;
}

void SyncedArray::upload() {
  if (is_on_device_) return;
  preserve_for_readers();
  if (!is_on_host_) {
    tensor_.write(std::vector<float>(count(), *uniform_));
  } else if (layout_) {
    layout_->write(tensor_, {host_->begin(), host_->begin() + element_count(shape_)});
  } else {
    tensor_.write(std::as_bytes(std::span(*host_).first(count())));
  }
  is_on_device_ = true;
}

Tensor SyncedArray::target(const std::shared_ptr<Device>& device, const Shape& stored_shape,
                           Arena* arena) {
  // One launch can update many parameters if they share a buffer.
  return storage_.fit(device, stored_shape, role_ == Role::parameter ? arena : nullptr);
}

void SyncedArray::discard() {
  was_read_before_ = std::exchange(was_read_, false);
  if (deferred_) fill(shape_, 0);
}

void SyncedArray::preserve_for_readers() {
  for (const auto& reader : readers_) {
    if (const auto run = reader.lock()) run->preserve(*this);
  }
  readers_.clear();
}

void SyncedArray::set_stored(const Tensor& tensor) {
  invalidate(tensor.type().shape);
  tensor_ = tensor;
  is_on_device_ = true;
}

void SyncedArray::set_deferred(const Shape& stored_shape, std::shared_ptr<DeferredRun> run) {
  invalidate(stored_shape);
  deferred_ = std::move(run);
}

void SyncedArray::add_reader(const std::shared_ptr<DeferredRun>& run) {
  std::erase_if(readers_, [](const auto& reader) { return reader.expired(); });
  readers_.push_back(run);
}

// A parameter keeps its shape.
void SyncedArray::invalidate(const Shape& stored_shape) {
  if (!layout_) shape_ = stored_shape;
  uniform_.reset();
  deferred_.reset();
  is_on_device_ = is_on_host_ = may_be_edited_ = false;
}

void SyncedArray::materialize() {
  // The copy keeps the run alive while its arrays let go of it.
  if (const std::shared_ptr<DeferredRun> run = deferred_) run->compute(role_);
}

void SyncedArray::download() {
  if (!host_ || host_->size() < count()) {
    host_ = std::make_shared<std::vector<float>>(std::max<size_t>(count(), 1));
  }
  const std::span<float> values = std::span(*host_).first(count());
  if (uniform_) {
    std::ranges::fill(values, *uniform_);
    return;
  }
  try {
    if (layout_) {
      std::ranges::copy(layout_->read(tensor_), values.begin());
    } else {
      tensor_.read(std::as_writable_bytes(values));
    }
  } catch (const Error&) {
    tensor_.clear_failures();  // so that a program can go on with better labels
    throw;
  }
}

// NumPy does not tell when an array is written to.
void SyncedArray::notice_edits() {
  if (!may_be_edited_) return;
  may_be_edited_ = host_.use_count() > 1;
  std::string checksum = host_checksum();
  if (checksum == checksum_) return;
  checksum_ = std::move(checksum);
  uniform_.reset();
  is_on_device_ = false;
}

std::string SyncedArray::host_checksum() const {
  return content_hash({reinterpret_cast<const char*>(host_->data()), count() * sizeof(float)});
}

}  // namespace anygpu::caffe::interactive
