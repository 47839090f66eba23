#include "caffe/databases.h"

#include <climits>
#include <numeric>

#include "caffe/blobs.h"
#include "caffe/proto_files.h"
#include "data/lmdb.h"
#include "support/error.h"

namespace anygpu::caffe {
namespace {

class DatabaseSource final : public data::RecordSource {
 public:
  explicit DatabaseSource(const std::filesystem::path& path) : name_(path.string()), reader_(path) {
    if (size() == 0) fail("the database \"{}\" is empty", name_);
  }

  int64_t size() const { return reader_.size(); }

  const data::Record& next() override {
    std::optional<data::LmdbEntry> entry = reader_.next();
    if (!entry) {
      reader_.rewind();
      entry = reader_.next();
    }
    if (!entry) fail("the database \"{}\" is damaged", name_);
    if (const char* fault = decode(entry->value)) {
      fail(R"(record "{}" of the database "{}" {})", entry->key, name_, fault);
    }
    return record_;
  }

 private:
  // Returns what is wrong with the bytes, if anything.
  const char* decode(std::string_view bytes) {
    if (bytes.size() > INT_MAX ||
        !datum_.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
      return "is not a Caffe Datum";
    }
    if (datum_.encoded()) {
      return "is an encoded picture, which is not supported yet; make the database again without "
             "-encoded";
    }
    record_.channels = datum_.channels();
    record_.height = datum_.height();
    record_.width = datum_.width();
    record_.label = datum_.label();
    record_.bytes.swap(*datum_.mutable_data());
    record_.floats.clear();
    if (record_.bytes.empty()) {
      record_.floats.assign(datum_.float_data().begin(), datum_.float_data().end());
    }
    return is_whole(record_) ? nullptr : "does not hold as many values as its shape says";
  }

  static bool is_whole(const data::Record& record) {
    // In floating point, because a damaged shape can overflow any integer.
    const double size = 1.0 * record.channels * record.height * record.width;
    return std::min({record.channels, record.height, record.width}) > 0 &&
           size == static_cast<double>(record.bytes.size() + record.floats.size());
  }

  std::string name_;
  data::LmdbReader reader_;
  proto::Datum datum_;
  data::Record record_;
};

std::string encode(const data::Record& record) {
  proto::Datum datum;
  datum.set_channels(record.channels);
  datum.set_height(record.height);
  datum.set_width(record.width);
  datum.set_label(record.label);
  if (!record.bytes.empty()) datum.set_data(record.bytes);
  datum.mutable_float_data()->Add(record.floats.begin(), record.floats.end());
  return datum.SerializeAsString();
}

}  // namespace

std::unique_ptr<data::RecordSource> open_database(const std::filesystem::path& path) {
  return std::make_unique<DatabaseSource>(path);
}

void write_database(const std::vector<data::Record>& records, const std::filesystem::path& path,
                    int key_digits) {
  // Keys of one length keep the records in order.
  const auto last_key = std::to_string(std::ssize(records) - 1);
  const int digits = std::max(key_digits, static_cast<int>(last_key.size()));
  data::LmdbWriter writer(path);
  for (size_t i = 0; i < records.size(); ++i) {
    writer.put(fmt::format("{:0{}}", i, digits), encode(records[i]));
  }
  writer.commit();
}

std::vector<float> MeanImage::channel_means() const {
  const int64_t area = int64_t{height} * width;
  std::vector<float> means;
  for (auto plane = pixels.begin(); plane != pixels.end(); plane += area) {
    const double sum = std::accumulate(plane, plane + area, 0.0);
    means.push_back(static_cast<float>(sum / static_cast<double>(area)));
  }
  return means;
}

MeanImage compute_mean(data::RecordSource& records, int64_t count) {
  MeanImage mean;
  std::vector<double> sums;
  for (; mean.records < count; ++mean.records) {
    const data::Record& record = records.next();
    if (mean.records == 0) {
      mean = {0, record.channels, record.height, record.width, {}};
      sums.resize(record.size());
    }
    const Shape shape = {record.channels, record.height, record.width};
    const Shape first = {mean.channels, mean.height, mean.width};
    if (shape != first) {
      fail("record {} has the shape {} and the first has {}; a mean needs records of one shape",
           mean.records, to_string(shape), to_string(first));
    }
    for (size_t i = 0; i < record.bytes.size(); ++i) {
      sums[i] += static_cast<uint8_t>(record.bytes[i]);
    }
    for (size_t i = 0; i < record.floats.size(); ++i) sums[i] += record.floats[i];
  }
  for (const double sum : sums) {
    mean.pixels.push_back(static_cast<float>(sum / static_cast<double>(count)));
  }
  return mean;
}

MeanImage compute_mean(const std::filesystem::path& database) {
  DatabaseSource records(database);
  return compute_mean(records, records.size());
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
