#include "caffe/net/feeder.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "graph/operators.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

void check_labels(const LabelRule& rule, DType type, const std::vector<std::byte>& bytes) {
  if (type == DType::uint8) {
    for (const std::byte label : bytes) rule.check(std::to_integer<int>(label));
    return;
  }
  for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
    float label = 0;
    std::memcpy(&label, &bytes[at], sizeof label);
    rule.check(label);
  }
}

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

Feeder::Feeder(std::unique_ptr<BatchSource> source, std::string location)
    : source_(std::move(source)), location_(std::move(location)) {
  for (const Feed& feed : source_->feeds()) tops_.push_back(cast(feed, DType::float32));
}

bool Feeder::checks_labels_in(const Value& blob) const {
  return std::ranges::count(tops_, blob) > 0;
}

void Feeder::stage_next(BoundGraph& graph, const Net& net) {
  if (!batches_) {
    if (net.shard.count > 1) with_context(location_, [&] { source_->select_shard(net.shard); });
    batches_.emplace(
        [this] { return with_context(location_, [this] { return source_->next(); }); });
  }
  const Batch batch = batches_->next();
  for (size_t i = 0; i < batch.size(); ++i) {
    const Feed& feed = source_->feeds()[i];
    const auto [first, last] = net.label_rules.equal_range(tops_[i]);
    for (auto rule = first; rule != last; ++rule)
      check_labels(rule->second, feed.type().dtype, batch[i]);
    graph.stage(feed, batch[i]);
  }
}

void Feeder::skip(int64_t passes) {
  with_context(location_, [&] { source_->skip(passes); });
}

std::unique_ptr<BatchSource> batches_of(std::unique_ptr<data::RecordSource> records,
                                        int64_t batch_size) {
  return std::make_unique<RecordBatches>(std::move(records), batch_size);
}

}  // namespace anygpu::caffe
