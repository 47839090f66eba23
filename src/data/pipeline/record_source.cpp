#include "data/pipeline/record_source.h"

#include <algorithm>

#include "data/pipeline/epoch_sampler.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

class Cropper final : public RecordSource {
 public:
  Cropper(std::unique_ptr<RecordSource> records, int64_t side, std::optional<uint64_t> seed)
      : records_(std::move(records)), side_(side), seed_(seed) {}

  const Record& next() override {
    const Record& whole = records_->next();
    if (side_ > whole.height || side_ > whole.width) {
      fail("crop_size {} is larger than its {}x{} images", side_, whole.height, whole.width);
    }
    part_.channels = whole.channels;
    part_.height = part_.width = static_cast<int>(side_);
    part_.label = whole.label;
    const int64_t top = offset(whole.height - side_);
    const int64_t corner = top * whole.width + offset(whole.width - side_);
    cut(whole, corner, whole.bytes, part_.bytes);
    cut(whole, corner, whole.floats, part_.floats);
    draws_ += 2 * gap_;
    return part_;
  }

  void skip(int64_t count) override {
    records_->skip(count);
    draws_ += 2 * static_cast<uint64_t>(count);
  }

  void skip_after_each(int64_t gap) override {
    records_->skip_after_each(gap);
    gap_ = gap;
  }

 private:
  int64_t offset(int64_t slack) {
    return seed_ ? static_cast<int64_t>(splitmix64(*seed_, draws_++) % (slack + 1)) : slack / 2;
  }

  template <typename Values>
  void cut(const Record& whole, int64_t corner, const Values& from, Values& to) const {
    to.resize(from.empty() ? 0 : part_.size());
    for (int64_t row = 0; row * side_ < std::ssize(to); ++row) {
      const int64_t start = corner + (row / side_ * whole.height + row % side_) * whole.width;
      std::copy_n(from.data() + start, side_, to.data() + row * side_);
    }
  }

  std::unique_ptr<RecordSource> records_;
  int64_t side_;
  std::optional<uint64_t> seed_;
  uint64_t draws_ = 0;
  uint64_t gap_ = 0;
  Record part_;
};

}  // namespace

MemorySource::MemorySource(std::shared_ptr<const std::vector<Record>> records)
    : records_(std::move(records)) {
  if (records_->empty()) fail("the data set has no records");
}

const Record& MemorySource::next() {
  const Record& record = (*records_)[position_];
  skip(1 + gap_);
  return record;
}

std::unique_ptr<RecordSource> cropped(std::unique_ptr<RecordSource> records, int64_t side,
                                      std::optional<uint64_t> seed) {
  return std::make_unique<Cropper>(std::move(records), side, seed);
}

}  // namespace anygpu::data
