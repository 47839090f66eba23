// Writes TensorBoard's event files, for the command line and for the Python front ends.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "os/append_only_file.h"

namespace anygpu::summary {

namespace proto {
class Event;
class HistogramProto;
}  // namespace proto

// Counts the finite values in buckets of equal width, from the smallest value to the largest.
// Equal values get a single bucket, and the result is empty if none is finite.
proto::HistogramProto histogram_of(std::span<const float> values, int most_buckets);

// Writes one event file. Every call flushes, so TensorBoard can follow a run.
class EventWriter {
 public:
  // Creates the folder if necessary. Given a `first_step`, TensorBoard discards what earlier files
  // in the folder hold from that step on, so a resumed run continues its curves.
  explicit EventWriter(const std::filesystem::path& folder,
                       std::optional<int64_t> first_step = std::nullopt,
                       const std::string& name_suffix = "");

  void add_scalar(const std::string& tag, int64_t step, float value);

  // Writes nothing if no value is finite.
  void add_histogram(const std::string& tag, int64_t step, std::span<const float> values);

  // Escapes the event's tags, and gives it the current time unless it has one.
  void write(proto::Event event);

 private:
  os::AppendOnlyFile file_;
};

}  // namespace anygpu::summary
