#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/net/net.h"
#include "data/pipeline/prefetch.h"
#include "data/pipeline/record_source.h"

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

  // Call this at most once, after skip() and before next(). The replicas take records in turn.
  virtual void select_shard(Shard shard) = 0;
};

// Reads batches ahead on a thread, and checks those of their values that serve as labels.
class Feeder {
 public:
  // `location` is put in front of the source's errors.
  Feeder(std::unique_ptr<BatchSource> source, std::string location);

  // Each feed as floats.
  const std::vector<Value>& tops() const { return tops_; }

  const std::vector<Feed>& feeds() const { return source_->feeds(); }
  // Whether it applies the net's label rules to this blob, on the host.
  bool checks_labels_in(const Value& blob) const;
  void stage_next(BoundGraph& graph, const Net& net);
  // At most once, and before any pass.
  void skip(int64_t passes);

 private:
  std::unique_ptr<BatchSource> source_;
  std::string location_;
  std::vector<Value> tops_;
  // Created in the first pass, so a net that is refused reads no data. It is the last member
  // because its thread uses the others.
  std::optional<data::Prefetcher<Batch>> batches_;
};

// Feeds images, [batch, channels, height, width], and labels. The first record gives the shape of
// all.
std::unique_ptr<BatchSource> batches_of(std::unique_ptr<data::RecordSource> records,
                                        int64_t batch_size);

}  // namespace anygpu::caffe
