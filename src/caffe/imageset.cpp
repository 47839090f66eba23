#include "caffe/imageset.h"

#include "caffe/databases.h"
#include "data/picture.h"
#include "data/workshop.h"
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

// "jpg" for both of its spellings.
std::string format_named(std::string_view name) {
  const std::string format = lowercase(name.substr(name.rfind('.') + 1));
  return format == "jpeg" ? "jpg" : format;
}

// As in Caffe, a file that needs no resizing is stored as it is, even one in colour under -gray.
std::string encoded(const data::Picture& picture, const data::ListedPicture& listed,
                    const ImagesetOptions& options) {
  const std::string own = format_named(listed.name);
  const std::string wanted = options.encoding.empty() ? own : format_named(options.encoding);
  if (wanted == own && options.height == 0) {
    // With its end marker, a JPEG that is cut short gives the same pixels as it does from a file.
    return os::read_file(listed.path) + (picture.is_cut_short ? "\xff\xd9" : "");
  }
  return wanted == "jpg" ? data::encode_jpeg(picture) : data::encode_png(picture);
}

Converted convert(const data::ListedPicture& listed, const ImagesetOptions& options) {
  data::Picture picture =
      data::read_picture(listed.path, options.is_grey ? data::Colors::grey : data::Colors::bgr);
  if (options.height > 0) picture = data::resized(picture, options.height, options.width);
  return {{picture.channels, picture.height, picture.width},
          options.is_encoded ? encoded_datum(encoded(picture, listed, options), listed.label)
                             : datum_of(data::to_record(picture, listed.label))};
}

void check_encoding(const std::string& encoding) {
  const std::string format = format_named(encoding);
  if (!format.empty() && format != "jpg" && format != "png") {
    fail<UsageError>("pictures can be encoded as png or jpg, not as \"{}\"", encoding);
  }
}

}  // namespace

int write_imageset(const std::vector<data::ListedPicture>& pictures, const ImagesetOptions& options,
                   data::DatabaseWriter& database, const std::function<void(int)>& on_written) {
  check_encoding(options.encoding);
  size_t planned = 0;
  data::Workshop<Converted> workshop([&] {
    return [&, index = planned++] {
      return index < pictures.size() ? convert(pictures[index], options) : Converted();
    };
  });

  int written = 0;
  Shape first;
  std::string last_failure;
  for (size_t index = 0; index < pictures.size(); ++index) {
    Converted picture;
    try {
      picture = workshop.next();
    } catch (const data::UnsupportedPicture&) {
      throw;  // Caffe's database would have it.
    } catch (const Error& error) {
      last_failure = error.what();
      warn(last_failure + "; skipping it");
      continue;
    }
    if (written == 0) first = picture.shape;
    if (options.checks_size && picture.shape != first) {
      fail("\"{}\" has the shape {} and the first picture has {}; resize them to one size",
           pictures[index].path.string(), to_string(picture.shape), to_string(first));
    }
    database.put(fmt::format("{:08}_{}", index, pictures[index].name), picture.datum);
    on_written(++written);
  }
  if (written == 0)
    fail("none of the {} pictures could be read: {}", pictures.size(), last_failure);
  database.commit();
  return written;
}

}  // namespace anygpu::caffe
