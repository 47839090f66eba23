#include "data/pipeline/image_source.h"

#include "data/pipeline/epoch_sampler.h"
#include "data/pipeline/thread_pool.h"

namespace anygpu::data {
namespace {

class ImageSource final : public RecordSource {
 public:
  ImageSource(std::vector<ListedImage> images, const ImageReading& reading)
      : images_(std::move(images)),
        reading_(reading),
        order_(images_.size(), reading.shuffle_seed),
        pool_([this] { return next_job(); }) {
    order_.skip(reading.skipped);
  }

  const Record& next() override { return record_ = pool_.next(); }
  void skip(int64_t count) override { order_.skip(count - pool_.drop(count)); }
  void skip_after_each(int64_t gap) override { gap_ = gap; }

 private:
  OrderedThreadPool<Record>::Job next_job() {
    const size_t index = order_.next();
    order_.skip(gap_);
    return [this, index] { return read(index); };
  }

  Record read(size_t index) const {
    Image image = read_image(images_[index].path, reading_.colors);
    if (reading_.height > 0) image = resized(image, reading_.height, reading_.width);
    return to_record(image, images_[index].label);
  }

  std::vector<ListedImage> images_;
  ImageReading reading_;
  EpochSampler order_;
  int64_t gap_ = 0;
  OrderedThreadPool<Record> pool_;
  Record record_;
};

}  // namespace

std::unique_ptr<RecordSource> read_images(std::vector<ListedImage> images,
                                          const ImageReading& reading) {
  return std::make_unique<ImageSource>(std::move(images), reading);
}

}  // namespace anygpu::data
