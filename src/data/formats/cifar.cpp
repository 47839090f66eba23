#include "data/formats/cifar.h"

#include "data/formats/gzip.h"
#include "support/error.h"
#include "support/printable.h"

namespace anygpu::data {
namespace {

constexpr int kChannels = 3;
constexpr int kSide = 32;
constexpr size_t kImageBytes = size_t{kChannels} * kSide * kSide;
constexpr size_t kRecordBytes = 1 + kImageBytes;  // The label comes first.

}  // namespace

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
