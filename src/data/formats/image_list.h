// Text files that name an image and its label on each line.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace anygpu::data {

struct ListedImage {
  std::string name;  // as the list has it
  std::filesystem::path path;
  int label = 0;
};

// The label is a line's last word, so names may hold spaces. `root` is put in front of each name.
// Either every line has a label, which is a whole number, or none has and all are 0. Fails if the
// list is empty.
std::vector<ListedImage> read_image_list(const std::filesystem::path& list, std::string root);

}  // namespace anygpu::data
