#include "caffe/layers/batch_feeder.h"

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

}  // namespace

BatchFeeder::BatchFeeder(std::unique_ptr<BatchSource> source, std::string location)
    : source_(std::move(source)), location_(std::move(location)) {
  for (const Feed& feed : source_->feeds()) tops_.push_back(cast(feed, DType::float32));
}

bool BatchFeeder::checks_labels_in(const Value& blob) const {
  return std::ranges::count(tops_, blob) > 0;
}

void BatchFeeder::stage_next(BoundGraph& program, const Net& net) {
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
    program.stage(feed, batch[i]);
  }
}

void BatchFeeder::skip(int64_t passes) {
  with_context(location_, [&] { source_->skip(passes); });
}

}  // namespace anygpu::caffe
