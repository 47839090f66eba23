#pragma once

#include "caffe/interactive/synced_array.h"

namespace anygpu::caffe::interactive {

// Caffe's blob: values, and their gradient.
struct Blob {
  explicit Blob(const Shape& shape = {})
      : data(std::make_shared<SyncedArray>(SyncedArray::Role::data, shape)),
        diff(std::make_shared<SyncedArray>(SyncedArray::Role::diff, shape)) {}

  const Shape& shape() const { return data->shape(); }

  // A pass can change the shape of `data` alone.
  SyncedArray& fitted_diff() const {
    if (diff->shape() == shape()) return *diff;
    diff->fill(diff->shape(), loss_weight);
    diff->reshape(shape());
    return *diff;
  }

  void reshape(const Shape& shape) const {
    data->reshape(shape);
    if (loss_weight == 0) diff->reshape(shape);
  }

  void refresh_views() const {
    data->refresh_views();
    fitted_diff().refresh_views();
  }

  Array data;  // other blobs may share it
  Array diff;
  float loss_weight = 0;
};

using Blobs = std::vector<std::shared_ptr<Blob>>;

}  // namespace anygpu::caffe::interactive
