#include "cli/commands/input_files.h"

#include <algorithm>

#include "data/formats/image.h"
#include "data/formats/npy.h"
#include "data/formats/user_files.h"
#include "support/error.h"
#include "support/printable.h"

namespace anygpu::cli {
namespace {

Shape of_one_example(const Shape& batch) {
  return {batch.begin() + (batch.empty() ? 0 : 1), batch.end()};
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

Shape with_batch(Shape shape, int64_t batch) {
  shape.front() = batch;
  return shape;
}

// An array may lack the batch axis, or axes of size 1.
Shape batch_shape(const Shape& array, const Shape& declared) {
  if (element_count(array) == 0) fail("the array is empty");
  if (array.size() == declared.size()) return array;
  if (!declared.empty()) {
    const Shape example = squeezed(of_one_example(declared));
    if (squeezed(array) == example) return with_batch(declared, 1);
    if (squeezed(of_one_example(array)) == example) return with_batch(declared, array.front());
  }
  fail("its shape {} does not suit an input of the shape {}", to_string(array),
       to_string(declared));
}

Shape image_shape(const Shape& declared) {
  if (declared.size() != 4 || (declared[1] != 1 && declared[1] != 3)) {
    fail("an image needs an input of four axes with 1 or 3 channels, not {}; give a .npy array",
         to_string(declared));
  }
  return with_batch(declared, 1);
}

}  // namespace

InputFiles::InputFiles(std::string blob, const Shape& declared,
                       const std::vector<std::string>& paths, data::Preprocessing steps)
    : blob_(std::move(blob)) {
  for (const std::string& path : paths) add_file(path, declared);
  if (!shape_.empty()) shape_.front() = count();
  preprocessor_.emplace(std::move(steps), of_one_example(shape_));
}

void InputFiles::add_file(const std::string& path, const Shape& declared) {
  const std::string bytes = data::read_user_file(path, INT64_MAX);
  File& file = files_.emplace_back(File{path, {}});
  with_context(printable(path), [&] {
    Shape shape;
    if (data::is_npy(bytes)) {
      data::Array array = data::decode_npy(bytes);
      shape = batch_shape(array.shape, declared);
      file.values = std::move(array.values);
    } else if (data::is_image(bytes)) {
      shape = image_shape(declared);
    } else {
      fail("this is neither a .npy array nor a JPEG, PNG, TIFF, WebP, BMP, PGM or PPM image");
    }
    if (files_.size() > 1 && (shape.empty() || of_one_example(shape) != of_one_example(shape_))) {
      fail("its shape {} cannot follow the {} of \"{}\"", to_string(shape), to_string(shape_),
           files_.end()[-2].path);
    }
    shape_ = shape;
  });
  const int64_t rows = shape_.empty() ? 1 : shape_.front();
  for (int64_t row = 0; row < rows; ++row) examples_.push_back({files_.size() - 1, row});
}

bool InputFiles::has_images() const {
  return std::ranges::any_of(files_, [](const File& file) { return file.values.empty(); });
}

std::string InputFiles::name_of(int64_t example) const {
  const auto& [index, row] = examples_[example];
  const File& file = files_[index];
  return file.values.empty() ? file.path : fmt::format("{}[{}]", file.path, row);
}

std::vector<float> InputFiles::read(int64_t first, int64_t count) const {
  const int64_t size = element_count(of_one_example(shape_));
  std::vector<float> batch(count * size);
  for (int64_t i = 0; i < std::min(count, this->count() - first); ++i) {
    const auto& [index, row] = examples_[first + i];
    const File& file = files_[index];
    const std::span<float> example = std::span(batch).subspan(i * size, size);
    if (file.values.empty()) {
      std::ranges::copy(preprocessor_->from_image(file.path), example.begin());
    } else {
      std::copy_n(file.values.begin() + row * size, size, example.begin());
      preprocessor_->normalize(example);
    }
  }
  return batch;
}

}  // namespace anygpu::cli
