#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "caffe/net.h"
#include "data/prefetch.h"
#include "data/record.h"

namespace anygpu::caffe {

// Reads batches ahead on a thread, and feeds them as they are stored.
class BatchFeeder final : public Feeder {
 public:
  // The first record gives the shape of all. `place` starts the errors that later ones cause.
  BatchFeeder(std::unique_ptr<data::RecordSource> source, int64_t batch_size, std::string place);

  // [batch, channels, height, width], of bytes or floats.
  const Feed& images() const { return images_; }
  const Feed& labels() const { return labels_; }

  std::vector<Feed> feeds() const override { return {images_, labels_}; }
  void stage_next(Program& program, const Net& net) override;

 private:
  struct Batch {
    std::vector<std::byte> images;
    std::vector<float> labels;
  };

  Batch read_batch();
  void check_like_first(const data::Record& record) const;

  std::unique_ptr<data::RecordSource> source_;
  std::string place_;
  const data::Record* unread_;  // the first record, until a batch takes it
  Feed images_;
  Feed labels_;
  // Starts with the first pass, so a net that is refused reads nothing. Last, because its thread
  // uses the rest.
  std::optional<data::Prefetcher<Batch>> batches_;
};

}  // namespace anygpu::caffe
