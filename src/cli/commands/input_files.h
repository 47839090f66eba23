// The arrays and images that fill one input of a net.
#pragma once

#include <string>
#include <vector>

#include "data/pipeline/preprocessing.h"
#include "graph/types.h"

namespace anygpu::cli {

// The examples of several files, one after another.
class InputFiles {
 public:
  // Images get the `declared` shape. An array of that rank keeps its own.
  InputFiles(std::string blob, const Shape& declared, const std::vector<std::string>& paths,
             data::Preprocessing steps);

  const std::string& blob() const { return blob_; }

  // The shape of all examples as one batch.
  const Shape& shape() const { return shape_; }
  int64_t count() const { return std::ssize(examples_); }

  bool has_images() const;

  // "cat.jpg", "digits.npy[3]".
  std::string name_of(int64_t example) const;

  // Examples beyond the last are zeros.
  std::vector<float> read(int64_t first, int64_t count) const;

 private:
  struct File {
    std::string path;
    std::vector<float> values;  // none for an image, which is decoded when its turn comes
  };

  struct Example {
    size_t file;
    int64_t row;
  };

  void add_file(const std::string& path, const Shape& declared);

  std::string blob_;
  Shape shape_;
  std::vector<File> files_;
  std::vector<Example> examples_;
  std::optional<data::Preprocessor> preprocessor_;
};

}  // namespace anygpu::cli
