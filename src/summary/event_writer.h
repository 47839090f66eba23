// Curves and histograms for TensorBoard.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "os/growing_file.h"

namespace anygpu::summary {

namespace proto {
class Event;
}

// Writes one event file. Each event is in it when its call returns, so TensorBoard can follow.
class EventWriter {
 public:
  // Makes the folder if need be. TensorBoard forgets what earlier files there say about
  // `first_step` and later, so a resumed run continues its curves.
  explicit EventWriter(const std::filesystem::path& folder, int64_t first_step = 0);

  void add_scalar(const std::string& tag, int64_t step, float value);

  // Of the values that are finite.
  void add_histogram(const std::string& tag, int64_t step, std::span<const float> values);

 private:
  void write(proto::Event event, int64_t step);

  os::GrowingFile file_;
};

}  // namespace anygpu::summary
