#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/net.h"
#include "data/prefetch.h"

namespace anygpu::caffe {

// The bytes of each feed.
using Batch = std::vector<std::vector<std::byte>>;

class BatchSource {
 public:
  virtual ~BatchSource() = default;

  // Of bytes or floats, as the data are stored.
  virtual const std::vector<Feed>& feeds() const = 0;
  virtual Batch next() = 0;

  // At most once, and before any next().
  virtual void skip(int64_t batches) = 0;

  // Likewise, and after that. Records are dealt out to the replicas in turn.
  virtual void take_share(Share share) = 0;
};

// Reads batches ahead on a thread, and checks those of their values that serve as labels.
class BatchFeeder final : public Feeder {
 public:
  // `place` starts the errors that the source raises.
  BatchFeeder(std::unique_ptr<BatchSource> source, std::string place);

  // Each feed as floats.
  const std::vector<Value>& tops() const { return tops_; }

  std::vector<Feed> feeds() const override { return source_->feeds(); }
  bool checks_labels_in(const Value& blob) const override;
  void stage_next(Program& program, const Net& net) override;
  void skip(int64_t passes) override;

 private:
  std::unique_ptr<BatchSource> source_;
  std::string place_;
  std::vector<Value> tops_;
  // Starts with the first pass, so a net that is refused reads nothing. Last, because its thread
  // uses the rest.
  std::optional<data::Prefetcher<Batch>> batches_;
};

}  // namespace anygpu::caffe
