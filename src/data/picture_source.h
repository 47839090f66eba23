#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "data/picture.h"
#include "data/picture_list.h"
#include "data/record.h"

namespace anygpu::data {

struct PictureReading {
  Colors colors = Colors::bgr;
  int64_t height = 0;  // with `width`, or else the pictures keep their sizes
  int64_t width = 0;
  std::optional<uint64_t> shuffle_seed;  // for a new order in every round
  size_t skipped = 0;                    // at the start of the first round
};

// Reads the files round after round, on several threads.
std::unique_ptr<RecordSource> read_pictures(std::vector<ListedPicture> pictures,
                                            const PictureReading& reading);

}  // namespace anygpu::data
