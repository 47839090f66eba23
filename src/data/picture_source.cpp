#include "data/picture_source.h"

#include "data/rounds.h"
#include "data/workshop.h"

namespace anygpu::data {
namespace {

class PictureSource final : public RecordSource {
 public:
  PictureSource(std::vector<ListedPicture> pictures, const PictureReading& reading)
      : pictures_(std::move(pictures)),
        reading_(reading),
        order_(pictures_.size(), reading.shuffle_seed),
        workshop_([this] { return next_job(); }) {
    order_.skip(reading.skipped);
  }

  const Record& next() override { return record_ = workshop_.next(); }
  void skip(int64_t count) override { order_.skip(count - workshop_.drop(count)); }
  void leave_gaps(int64_t gap) override { gap_ = gap; }

 private:
  Workshop<Record>::Job next_job() {
    const size_t index = order_.next();
    order_.skip(gap_);
    return [this, index] { return read(index); };
  }

  Record read(size_t index) const {
    Picture picture = read_picture(pictures_[index].path, reading_.colors);
    if (reading_.height > 0) picture = resized(picture, reading_.height, reading_.width);
    return to_record(picture, pictures_[index].label);
  }

  std::vector<ListedPicture> pictures_;
  PictureReading reading_;
  Rounds order_;
  int64_t gap_ = 0;
  Workshop<Record> workshop_;
  Record record_;
};

}  // namespace

std::unique_ptr<RecordSource> read_pictures(std::vector<ListedPicture> pictures,
                                            const PictureReading& reading) {
  return std::make_unique<PictureSource>(std::move(pictures), reading);
}

}  // namespace anygpu::data
