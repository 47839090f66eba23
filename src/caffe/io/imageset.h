// Turning a list of image files into a database.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "data/databases/database.h"
#include "data/formats/image_list.h"

namespace anygpu::caffe {

struct ImagesetOptions {
  bool is_grey = false;
  int height = 0;  // with `width`, or else the images keep their sizes
  int width = 0;
  bool checks_size = false;
  bool is_encoded = false;
  std::string encoding;  // "png" or "jpg"; if empty, each file's own
};

// Skips each unreadable image with a warning, and returns how many were stored. `on_written` gets
// the running count.
int write_imageset(const std::vector<data::ListedImage>& images, const ImagesetOptions& options,
                   data::DatabaseWriter& database, const std::function<void(int)>& on_written);

}  // namespace anygpu::caffe
