#include "caffe/io/imageset.h"

#include "caffe/io/databases.h"
#include "data/formats/image.h"
#include "data/pipeline/thread_pool.h"
#include "graph/types.h"
#include "os/files.h"
#include "support/error.h"
#include "support/text.h"
#include "support/warning.h"

namespace anygpu::caffe {
namespace {

struct Converted {
  Shape shape;
  std::string datum;
};

// Returns the lower-case extension, with "jpeg" spelled "jpg".
std::string format_named(std::string_view name) {
  const std::string format = lowercase(name.substr(name.rfind('.') + 1));
  return format == "jpeg" ? "jpg" : format;
}

// As in Caffe, a file that needs no resizing is stored as it is, even one in colour under -gray.
std::string encoded(const data::Image& image, const data::ListedImage& listed,
                    const ImagesetOptions& options) {
  const std::string own = format_named(listed.name);
  const std::string wanted = options.encoding.empty() ? own : format_named(options.encoding);
  if (wanted == own && options.height == 0) {
    // With its end marker, a JPEG that is cut short gives the same pixels as it does from a file.
    return os::read_file(listed.path) + (image.is_truncated ? "\xff\xd9" : "");
  }
  return wanted == "jpg" ? data::encode_jpeg(image) : data::encode_png(image);
}

Converted convert(const data::ListedImage& listed, const ImagesetOptions& options) {
  data::Image image =
      data::read_image(listed.path, options.is_grey ? data::Colors::grey : data::Colors::bgr);
  if (options.height > 0) image = data::resized(image, options.height, options.width);
  return {{image.channels, image.height, image.width},
          options.is_encoded ? encoded_datum(encoded(image, listed, options), listed.label)
                             : datum_of(data::to_record(image, listed.label))};
}

void check_encoding(const std::string& encoding) {
  const std::string format = format_named(encoding);
  if (!format.empty() && format != "jpg" && format != "png") {
    fail<UsageError>("images can be encoded as png or jpg, not as \"{}\"", encoding);
  }
}

}  // namespace

int write_imageset(const std::vector<data::ListedImage>& images, const ImagesetOptions& options,
                   data::DatabaseWriter& database, const std::function<void(int)>& on_written) {
  check_encoding(options.encoding);
  size_t planned = 0;
  data::OrderedThreadPool<Converted> pool([&] {
    return [&, index = planned++] {
      return index < images.size() ? convert(images[index], options) : Converted();
    };
  });

  int written = 0;
  Shape first;
  std::string last_failure;
  for (size_t index = 0; index < images.size(); ++index) {
    Converted image;
    try {
      image = pool.next();
    } catch (const data::UnsupportedImage&) {
      throw;  // Skipping it would give another database than Caffe's.
    } catch (const Error& error) {
      last_failure = error.what();
      warn(last_failure + "; skipping it");
      continue;
    }
    if (written == 0) first = image.shape;
    if (options.checks_size && image.shape != first) {
      fail("\"{}\" has the shape {} and the first image has {}; resize them to one size",
           images[index].path.string(), to_string(image.shape), to_string(first));
    }
    database.put(fmt::format("{:08}_{}", index, images[index].name), image.datum);
    on_written(++written);
  }
  if (written == 0) fail("none of the {} images could be read: {}", images.size(), last_failure);
  database.commit();
  return written;
}

}  // namespace anygpu::caffe
