#include "summary/event_writer.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>

#include <fmt/core.h>

#include "os/files.h"
#include "os/machine.h"
#include "os/process.h"
#include "summary/event.pb.h"
#include "summary/records.h"
#include "support/printable.h"

namespace anygpu::summary {
namespace {

constexpr int kBuckets = 64;

double seconds_since_epoch() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

// TensorBoard reads the files whose names hold "tfevents", in the order of those names.
std::filesystem::path new_file_in(const std::filesystem::path& folder) {
  os::create_folders(folder);
  return folder / fmt::format("events.out.tfevents.{:.6f}.{}.{}", seconds_since_epoch(),
                              printable(os::host_name()), os::process_id());
}

// Buckets of equal width, from the least value to the greatest.
proto::Histogram histogram_of(std::span<const float> values) {
  float least = INFINITY;
  float greatest = -INFINITY;
  for (const float value : values) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    greatest = std::max(greatest, value);
  }
  proto::Histogram histogram;
  if (least > greatest) return histogram;

  const double range = double{greatest} - least;
  const int buckets = range > 0 ? kBuckets : 1;
  const double density = range > 0 ? buckets / range : 0;
  std::array<int64_t, kBuckets> counts = {};
  double sum = 0;
  double sum_of_squares = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    ++counts[std::min(static_cast<int>((value - least) * density), buckets - 1)];
    sum += value;
    sum_of_squares += value * value;
  }
  histogram.set_min(least);
  histogram.set_max(greatest);
  histogram.set_sum(sum);
  histogram.set_sum_of_squares(sum_of_squares);
  for (int i = 0; i < buckets; ++i) {
    histogram.add_upper_edges(std::lerp(double{least}, double{greatest}, (i + 1.0) / buckets));
    histogram.add_counts(static_cast<double>(counts[i]));
    histogram.set_count(histogram.count() + histogram.counts(i));
  }
  return histogram;
}

proto::Measurement& add_measurement(proto::Event& event, const std::string& tag) {
  proto::Measurement& measurement = *event.mutable_summary()->add_measurements();
  measurement.set_tag(printable(tag));
  return measurement;
}

}  // namespace

EventWriter::EventWriter(const std::filesystem::path& folder, int64_t first_step)
    : file_(new_file_in(folder)) {
  proto::Event version;
  version.set_file_version("brain.Event:2");
  write(std::move(version), 0);
  proto::Event start;
  start.mutable_session_log()->set_status(proto::SessionLog::START);
  write(std::move(start), first_step);
}

void EventWriter::add_scalar(const std::string& tag, int64_t step, float value) {
  proto::Event event;
  add_measurement(event, tag).set_scalar(value);
  write(std::move(event), step);
}

void EventWriter::add_histogram(const std::string& tag, int64_t step,
                                std::span<const float> values) {
  proto::Histogram histogram = histogram_of(values);
  if (histogram.counts().empty()) return;
  proto::Event event;
  *add_measurement(event, tag).mutable_histogram() = std::move(histogram);
  write(std::move(event), step);
}

void EventWriter::write(proto::Event event, int64_t step) {
  event.set_wall_time(seconds_since_epoch());
  event.set_step(step);
  file_.append(framed(event.SerializeAsString()));
}

}  // namespace anygpu::summary
