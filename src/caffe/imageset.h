// Turning a list of picture files into a database.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "data/database.h"
#include "data/picture_list.h"

namespace anygpu::caffe {

struct ImagesetOptions {
  bool is_grey = false;
  int height = 0;  // with `width`, or else the pictures keep their sizes
  int width = 0;
  bool checks_size = false;
  bool is_encoded = false;
  std::string encoding;  // "png" or "jpg"; if empty, each file's own
};

// Skips, with a warning, each picture that cannot be read. `on_written` hears how many have been
// stored so far. Returns their number.
int write_imageset(const std::vector<data::ListedPicture>& pictures, const ImagesetOptions& options,
                   data::DatabaseWriter& database, const std::function<void(int)>& on_written);

}  // namespace anygpu::caffe
