#include "caffe/layers/batch_feeder.h"

#include <utility>

#include "support/error.h"

namespace anygpu::caffe {
namespace {

TensorType batch_type(const data::Record& record, int64_t batch_size) {
  return {{batch_size, record.channels, record.height, record.width},
          record.bytes.empty() ? DType::float32 : DType::uint8};
}

}  // namespace

BatchFeeder::BatchFeeder(std::unique_ptr<data::RecordSource> source, int64_t batch_size,
                         std::string place)
    : source_(std::move(source)),
      place_(std::move(place)),
      unread_(&source_->next()),
      images_(input("images", batch_type(*unread_, batch_size))),
      labels_(input("labels", {{batch_size}})) {}

void BatchFeeder::stage_next(Program& program, const Net& net) {
  if (!batches_) {
    batches_.emplace([this] { return with_context(place_, [this] { return read_batch(); }); });
  }
  const Batch batch = batches_->next();
  const auto [first, last] = net.label_rules.equal_range(labels_);
  for (auto rule = first; rule != last; ++rule) {
    for (const float label : batch.labels) rule->second.check(label);
  }
  program.stage(images_, batch.images);
  program.stage(labels_, std::as_bytes(std::span(batch.labels)));
}

BatchFeeder::Batch BatchFeeder::read_batch() {
  Batch batch;
  batch.images.reserve(images_.type().bytes());
  batch.labels.resize(labels_.size());
  for (float& label : batch.labels) {
    const data::Record& record =
        unread_ != nullptr ? *std::exchange(unread_, nullptr) : source_->next();
    check_like_first(record);
    const std::span<const std::byte> bytes = record.bytes.empty()
                                                 ? std::as_bytes(std::span(record.floats))
                                                 : std::as_bytes(std::span(record.bytes));
    batch.images.insert(batch.images.end(), bytes.begin(), bytes.end());
    label = static_cast<float>(record.label);
  }
  return batch;
}

void BatchFeeder::check_like_first(const data::Record& record) const {
  const TensorType type = batch_type(record, images_.extent(0));
  if (type == images_.type()) return;
  fail(
      "its records differ: one fits a batch of {} and the first a batch of {}; store them all at "
      "one size",
      to_string(type), to_string(images_.type()));
}

}  // namespace anygpu::caffe
