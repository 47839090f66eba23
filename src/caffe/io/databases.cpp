#include "caffe/io/databases.h"

#include <climits>

#include "caffe/io/blobs.h"
#include "caffe/io/proto_files.h"
#include "data/pipeline/preprocessing.h"
#include "data/pipeline/thread_pool.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/warning.h"

namespace anygpu::caffe {
namespace {

bool is_whole(const data::Record& record) {
  // In floating point, because a damaged shape can overflow any integer.
  const double size = 1.0 * record.channels * record.height * record.width;
  return std::min({record.channels, record.height, record.width}) > 0 &&
         size == static_cast<double>(record.bytes.size() + record.floats.size());
}

// Turns one database's entries into records. Several threads may use it at once.
class Decoder {
 public:
  Decoder(const std::filesystem::path& database, data::Colors colors)
      : name_(database.string()), colors_(colors) {}

  // Reuses the buffers of `record`. Returns whether the entry is an encoded image.
  bool decode(const data::Entry& entry, data::Record& record) const {
    try {
      return parse(entry, record);
    } catch (const Error& error) {
      fail("{}: {}", location_of(entry), error.what());
    }
  }

  [[noreturn]] void refuse_as_empty() const { fail("the database \"{}\" is empty", name_); }

 private:
  std::string location_of(const data::Entry& entry) const {
    return fmt::format(R"(record "{}" of the database "{}")", printable(entry.key), name_);
  }

  data::Image image_in(const data::Entry& entry, std::string_view file) const {
    data::Image image = data::decode_image(file, colors_);
    // Caffe fills a file's missing rows with grey, but a record's with what its decoder held last.
    if (image.is_truncated) fail("its JPEG is cut short; make the database again");
    if (!image.damage.empty()) {
      warn(fmt::format("{} is damaged ({}); using what could be read", location_of(entry),
                       image.damage));
    }
    return image;
  }

  bool parse(const data::Entry& entry, data::Record& record) const {
    const std::string_view bytes = entry.value;
    thread_local proto::Datum datum;
    if (bytes.size() > INT_MAX ||
        !datum.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      fail("it is not a Caffe Datum");
    }
    if (datum.encoded()) {
      record = data::to_record(image_in(entry, datum.data()), datum.label());
      return true;
    }
    record.channels = datum.channels();
    record.height = datum.height();
    record.width = datum.width();
    record.label = datum.label();
    record.bytes.swap(*datum.mutable_data());
    record.floats.clear();
    if (record.bytes.empty()) {
      record.floats.assign(datum.float_data().begin(), datum.float_data().end());
    }
    if (!is_whole(record)) fail("it does not hold as many values as its shape says");
    return false;
  }

  std::string name_;
  data::Colors colors_;
};

class DatabaseSource final : public data::RecordSource {
 public:
  DatabaseSource(const std::filesystem::path& path, data::Colors colors)
      : decoder_(path, colors), reader_(data::read_database(path)) {
    if (!reader_->next()) decoder_.refuse_as_empty();
    reader_->rewind();
  }

  // From the first image on, other threads share the decoding.
  const data::Record& next() override {
    if (pool_) return record_ = pool_->next();
    if (decoder_.decode(next_entry(), record_)) pool_.emplace([this] { return next_job(); });
    return record_;
  }

  void skip(int64_t count) override { skip_entries(pool_ ? count - pool_->drop(count) : count); }

  void skip_after_each(int64_t gap) override { gap_ = gap; }

 private:
  void skip_entries(int64_t count) {
    std::optional<int64_t> count_at_start;  // `count` at the start of this epoch, if known
    while (count > 0) {
      if (reader_->skip()) {
        --count;
        continue;
      }
      if (count_at_start == count) decoder_.refuse_as_empty();
      if (count_at_start) count %= *count_at_start - count;
      count_at_start = count;
      reader_->rewind();
    }
  }

  // An entry is valid only until the reader moves, so the gap after it is skipped in the next call.
  data::Entry next_entry() {
    skip_entries(std::exchange(gap_ahead_, gap_));
    if (const auto entry = reader_->next()) return *entry;
    reader_->rewind();
    if (const auto entry = reader_->next()) return *entry;
    decoder_.refuse_as_empty();
  }

  data::OrderedThreadPool<data::Record>::Job next_job() {
    const data::Entry entry = next_entry();
    return [this, key = std::string(entry.key), value = std::string(entry.value)] {
      data::Record record;
      decoder_.decode({key, value}, record);
      return record;
    };
  }

  Decoder decoder_;
  std::unique_ptr<data::DatabaseReader> reader_;
  std::optional<data::OrderedThreadPool<data::Record>> pool_;
  data::Record record_;
  int64_t gap_ = 0;
  int64_t gap_ahead_ = 0;
};

}  // namespace

std::string datum_of(const data::Record& record) {
  proto::Datum datum;
  datum.set_channels(record.channels);
  datum.set_height(record.height);
  datum.set_width(record.width);
  datum.set_label(record.label);
  if (!record.bytes.empty()) datum.set_data(record.bytes);
  datum.mutable_float_data()->Add(record.floats.begin(), record.floats.end());
  return datum.SerializeAsString();
}

std::string encoded_datum(std::string image_file, int label) {
  proto::Datum datum;
  datum.set_data(std::move(image_file));
  datum.set_label(label);
  datum.set_encoded(true);
  return datum.SerializeAsString();
}

std::unique_ptr<data::RecordSource> open_database(const std::filesystem::path& path,
                                                  data::Colors colors) {
  return std::make_unique<DatabaseSource>(path, colors);
}

void write_database(const std::vector<data::Record>& records, const std::filesystem::path& path,
                    int key_digits, data::Backend backend) {
  // Keys of one length keep the records in order.
  const auto last_key = std::to_string(std::ssize(records) - 1);
  const int digits = std::max(key_digits, static_cast<int>(last_key.size()));
  const auto writer = data::create_database(path, backend);
  for (size_t i = 0; i < records.size(); ++i) {
    writer->put(fmt::format("{:0{}}", i, digits), datum_of(records[i]));
  }
  writer->commit();
}

std::vector<float> MeanImage::channel_means() const {
  return data::channel_means({{channels, height, width}, pixels}).values;
}

MeanImage compute_mean(const std::filesystem::path& database) {
  const Decoder decoder(database, data::Colors::as_stored);
  const auto reader = data::read_database(database);
  int64_t count = 0;
  Shape first;
  std::vector<double> sums;
  data::Record record;
  for (; const auto entry = reader->next(); ++count) {
    decoder.decode(*entry, record);
    const Shape shape = {record.channels, record.height, record.width};
    if (count == 0) first = shape;
    if (shape != first) {
      fail("record {} has the shape {} and the first has {}; a mean needs records of one shape",
           count, to_string(shape), to_string(first));
    }
    sums.resize(record.size());
    for (size_t i = 0; i < record.bytes.size(); ++i)
      sums[i] += static_cast<uint8_t>(record.bytes[i]);
    for (size_t i = 0; i < record.floats.size(); ++i) sums[i] += record.floats[i];
  }
  if (count == 0) decoder.refuse_as_empty();
  for (double& sum : sums) sum /= static_cast<double>(count);
  return {count, record.channels, record.height, record.width, {sums.begin(), sums.end()}};
}

void write_mean_file(const MeanImage& mean, const std::filesystem::path& path) {
  // Scripts that read mean files expect the four named axes.
  proto::BlobProto blob;
  blob.set_num(1);
  blob.set_channels(mean.channels);
  blob.set_height(mean.height);
  blob.set_width(mean.width);
  blob.mutable_data()->Add(mean.pixels.begin(), mean.pixels.end());
  write_binary(path, blob);
}

}  // namespace anygpu::caffe
