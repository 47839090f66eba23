#include "summary/event_writer.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cmath>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include "os/files.h"
#include "os/machine.h"
#include "os/process.h"
#include "summary/event.pb.h"
#include "support/printable.h"

namespace anygpu::summary {
namespace {

constexpr auto kCrcTable = [] {
  constexpr uint32_t kCastagnoli = 0x82F63B78;
  std::array<uint32_t, 256> table = {};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? kCastagnoli : 0);
    table[byte] = crc;
  }
  return table;
}();

template <typename Word>
std::string little_endian(Word word) {
  std::string bytes;
  for (size_t i = 0; i < sizeof(word); ++i) bytes.push_back(static_cast<char>(word >> (8 * i)));
  return bytes;
}

// Appends the CRC-32C, which the format rotates and offsets.
std::string with_checksum(std::string_view bytes) {
  constexpr uint32_t kMask = 0xA282EAD8;
  uint32_t crc = ~0U;
  for (const char byte : bytes) crc = (crc >> 8) ^ kCrcTable[static_cast<uint8_t>(crc ^ byte)];
  return std::string(bytes) + little_endian<uint32_t>(std::rotr(~crc, 15) + kMask);
}

// TFRecord, the framing of event files: the length and the payload, each followed by its checksum.
std::string tfrecord(std::string_view payload) {
  return with_checksum(little_endian<uint64_t>(payload.size())) + with_checksum(payload);
}

constexpr int kBuckets = 64;

double seconds_since_epoch() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// TensorBoard reads the files whose names contain "tfevents", in the order of their names. The
// counter separates files that are created within one tick of the clock.
std::filesystem::path new_file_in(const std::filesystem::path& folder, const std::string& suffix) {
  static std::atomic<int> counter = 0;
  os::create_folders(folder);
  std::string name =
      printable(fmt::format("events.out.tfevents.{:.6f}.{}.{}.{}{}", seconds_since_epoch(),
                            os::host_name(), os::process_id(), counter++, suffix));
  // Escapes contain backslashes, which separate folders on Windows.
  std::ranges::replace(name, '\\', '_');
  return folder / name;
}

proto::Summary::Value& add_value(proto::Event& event, const std::string& tag, int64_t step) {
  event.set_step(step);
  proto::Summary::Value& value = *event.mutable_summary()->add_value();
  value.set_tag(tag);
  return value;
}

}  // namespace

proto::HistogramProto histogram_of(std::span<const float> values, int most_buckets) {
  float min = INFINITY;
  float max = -INFINITY;
  for (const float value : values) {
    if (!std::isfinite(value)) continue;
    min = std::min(min, value);
    max = std::max(max, value);
  }
  proto::HistogramProto histogram;
  if (min > max) return histogram;

  const double range = double{max} - min;
  const int buckets = range > 0 ? most_buckets : 1;
  const double density = range > 0 ? buckets / range : 0;
  std::vector<int64_t> counts(buckets);
  double sum = 0;
  double sum_squares = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    ++counts[std::min(static_cast<int>((value - min) * density), buckets - 1)];
    sum += value;
    sum_squares += value * value;
  }
  histogram.set_min(min);
  histogram.set_max(max);
  histogram.set_sum(sum);
  histogram.set_sum_squares(sum_squares);
  for (int i = 0; i < buckets; ++i) {
    histogram.add_bucket_limit(std::lerp(double{min}, double{max}, (i + 1.0) / buckets));
    histogram.add_bucket(static_cast<double>(counts[i]));
    histogram.set_num(histogram.num() + histogram.bucket(i));
  }
  return histogram;
}

EventWriter::EventWriter(const std::filesystem::path& folder, std::optional<int64_t> first_step,
                         const std::string& name_suffix)
    : file_(new_file_in(folder, name_suffix)) {
  proto::Event version;
  version.set_file_version("brain.Event:2");
  write(std::move(version));
  if (!first_step) return;
  proto::Event start;
  start.set_step(*first_step);
  start.mutable_session_log()->set_status(proto::SessionLog::START);
  write(std::move(start));
}

void EventWriter::add_scalar(const std::string& tag, int64_t step, float value) {
  proto::Event event;
  add_value(event, tag, step).set_simple_value(value);
  write(std::move(event));
}

void EventWriter::add_histogram(const std::string& tag, int64_t step,
                                std::span<const float> values) {
  proto::Event event;
  proto::HistogramProto& histogram = *add_value(event, tag, step).mutable_histo();
  histogram = histogram_of(values, kBuckets);
  if (histogram.num() > 0) write(std::move(event));
}

void EventWriter::write(proto::Event event) {
  if (!event.has_wall_time()) event.set_wall_time(seconds_since_epoch());
  for (int i = 0; i < event.summary().value_size(); ++i) {
    proto::Summary::Value& value = *event.mutable_summary()->mutable_value(i);
    value.set_tag(printable(value.tag()));
  }
  file_.append(tfrecord(event.SerializeAsString()));
}

}  // namespace anygpu::summary
