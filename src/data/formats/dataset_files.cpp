#include "data/formats/dataset_files.h"

#include <limits>

#include "data/formats/archives.h"
#include "support/error.h"
#include "support/printable.h"

namespace anygpu::data {
namespace {

constexpr size_t kWordBytes = 4;
constexpr uint32_t kUnsignedBytesMagic = 0x800;  // plus the number of dimensions

struct ByteArray {
  std::vector<int> shape;
  std::string elements;
};

uint32_t big_endian_word(std::string_view bytes, size_t index) {
  uint32_t word = 0;
  for (const char byte : bytes.substr(index * kWordBytes, kWordBytes)) {
    word = (word << 8) | static_cast<uint8_t>(byte);
  }
  return word;
}

ByteArray read_array(const std::filesystem::path& path, size_t rank, std::string_view content) {
  std::string bytes = read_decompressed(path);
  const size_t header_bytes = (1 + rank) * kWordBytes;
  if (bytes.size() < header_bytes || big_endian_word(bytes, 0) != kUnsignedBytesMagic + rank) {
    fail("{}: this is not an IDX file of {}", printable(path.string()), content);
  }
  std::vector<int> shape;
  double promised = 1;  // A damaged header could overflow an integer.
  for (size_t axis = 0; axis < rank; ++axis) {
    const uint32_t size = big_endian_word(bytes, 1 + axis);
    if (size == 0 || size > std::numeric_limits<int>::max()) {
      fail("{}: its header gives a dimension of {}", printable(path.string()), size);
    }
    shape.push_back(static_cast<int>(size));
    promised *= size;
  }
  bytes.erase(0, header_bytes);
  if (promised > static_cast<double>(bytes.size())) {
    fail("{}: the file is cut short: its header promises {:.0f} bytes of {}, and it holds {}",
         printable(path.string()), promised, content, bytes.size());
  }
  return {std::move(shape), std::move(bytes)};
}

constexpr int kChannels = 3;
constexpr int kSide = 32;
constexpr size_t kImageBytes = size_t{kChannels} * kSide * kSide;
constexpr size_t kRecordBytes = 1 + kImageBytes;  // The label comes first.

}  // namespace

std::vector<Record> read_idx(const std::filesystem::path& images_path,
                             const std::filesystem::path& labels_path) {
  const ByteArray images = read_array(images_path, 3, "images");
  const ByteArray labels = read_array(labels_path, 1, "labels");
  if (images.shape[0] != labels.shape[0]) {
    fail("\"{}\" has {} images, but \"{}\" has {} labels", images_path.string(), images.shape[0],
         labels_path.string(), labels.shape[0]);
  }
  std::vector<Record> records(images.shape[0]);
  for (size_t index = 0; index < records.size(); ++index) {
    Record& record = records[index];
    record.channels = 1;
    record.height = images.shape[1];
    record.width = images.shape[2];
    record.bytes = images.elements.substr(index * record.size(), record.size());
    record.label = static_cast<uint8_t>(labels.elements[index]);
  }
  return records;
}

std::vector<Record> read_cifar(const std::vector<std::filesystem::path>& batches) {
  std::vector<Record> records;
  for (const std::filesystem::path& path : batches) {
    const std::string bytes = read_decompressed(path);
    if (bytes.empty() || bytes.size() % kRecordBytes != 0) {
      fail("{}: it is cut short or not a binary CIFAR-10 batch: it has {} bytes, and a record {}",
           printable(path.string()), bytes.size(), kRecordBytes);
    }
    for (size_t start = 0; start < bytes.size(); start += kRecordBytes) {
      records.push_back({.channels = kChannels,
                         .height = kSide,
                         .width = kSide,
                         .bytes = bytes.substr(start + 1, kImageBytes),
                         .floats = {},
                         .label = static_cast<uint8_t>(bytes[start])});
    }
  }
  return records;
}

}  // namespace anygpu::data
