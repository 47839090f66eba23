#include <utility>

#include "caffe/layers/batch_feeder.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

TensorType batch_type(const data::Record& record, int64_t batch_size) {
  return {{batch_size, record.channels, record.height, record.width},
          record.bytes.empty() ? DType::float32 : DType::uint8};
}

void append(std::vector<std::byte>& to, std::span<const std::byte> bytes) {
  to.insert(to.end(), bytes.begin(), bytes.end());
}

class RecordBatches final : public BatchSource {
 public:
  RecordBatches(std::unique_ptr<data::RecordSource> records, int64_t batch_size)
      : records_(std::move(records)),
        unread_(&records_->next()),
        type_(batch_type(*unread_, batch_size)),
        feeds_{input("images", type_), input("labels", {{batch_size}})} {}

  const std::vector<Feed>& feeds() const override { return feeds_; }

  Batch next() override {
    Batch batch(2);
    batch[0].reserve(type_.bytes());
    for (int64_t i = 0; i < type_.shape[0]; ++i) {
      const data::Record& record =
          unread_ != nullptr ? *std::exchange(unread_, nullptr) : records_->next();
      check_like_first(record);
      append(batch[0], std::as_bytes(std::span(record.bytes)));
      append(batch[0], std::as_bytes(std::span(record.floats)));
      const auto label = static_cast<float>(record.label);
      append(batch[1], std::as_bytes(std::span(&label, 1)));
    }
    return batch;
  }

  void skip(int64_t batches) override {
    if (batches == 0) return;
    unread_ = nullptr;
    records_->skip(batches * type_.shape[0] - 1);
  }

  void select_shard(Shard shard) override {
    const bool keeps_first = unread_ != nullptr && shard.index == 0;
    records_->skip((keeps_first ? shard.count : shard.index) - (unread_ != nullptr ? 1 : 0));
    if (!keeps_first) unread_ = nullptr;
    records_->skip_after_each(shard.count - 1);
  }

 private:
  void check_like_first(const data::Record& record) const {
    const TensorType type = batch_type(record, type_.shape[0]);
    if (type == type_) return;
    fail("its records differ: one fits a batch of {} and the first a batch of {}; {}",
         to_string(type), to_string(type_),
         type.shape[1] == type_.shape[1]
             ? "resize them to one size, or give a crop_size and no mean_file"
             : "if they are encoded, give force_color or force_gray in transform_param");
  }

  std::unique_ptr<data::RecordSource> records_;
  const data::Record* unread_;  // the first record, until a batch takes it
  TensorType type_;
  std::vector<Feed> feeds_;
};

}  // namespace

std::unique_ptr<BatchSource> batches_of(std::unique_ptr<data::RecordSource> records,
                                        int64_t batch_size) {
  return std::make_unique<RecordBatches>(std::move(records), batch_size);
}

}  // namespace anygpu::caffe
