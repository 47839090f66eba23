#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "data/formats/image.h"
#include "data/formats/image_list.h"
#include "data/pipeline/record_source.h"

namespace anygpu::data {

struct ImageReading {
  Colors colors = Colors::bgr;
  int64_t height = 0;  // with `width`, or else the images keep their sizes
  int64_t width = 0;
  std::optional<uint64_t> shuffle_seed;  // reshuffles in every epoch
  size_t skipped = 0;                    // at the start of the first epoch
};

// Reads the files epoch after epoch, on several threads.
std::unique_ptr<RecordSource> read_images(std::vector<ListedImage> images,
                                          const ImageReading& reading);

}  // namespace anygpu::data
