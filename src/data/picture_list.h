// Text files that name a picture and its label on each line.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace anygpu::data {

struct ListedPicture {
  std::string name;  // as the list has it
  std::filesystem::path path;
  int label = 0;
};

// The label is a line's last word, so names may hold spaces. `root` is put in front of each name.
// Either every line has a label, which is a whole number, or none has and all are 0. Fails if the
// list is empty.
std::vector<ListedPicture> read_picture_list(const std::filesystem::path& list, std::string root);

}  // namespace anygpu::data
