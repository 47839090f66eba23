#include "samples.h"

#include <algorithm>
#include <numeric>

#define ZLIB_CONST
#include <zlib.h>

#include "support/error.h"

namespace anygpu::data {

namespace fs = std::filesystem;
using namespace std::string_literals;

namespace {

// Little-endian, each with that many bytes.
std::string numbers(size_t bytes, const std::vector<uint64_t>& values) {
  std::string text;
  for (const uint64_t value : values) {
    for (size_t i = 0; i < bytes; ++i) text += static_cast<char>(value >> 8 * i);
  }
  return text;
}

std::string padded(std::string bytes, size_t multiple) {
  bytes.resize((bytes.size() + multiple - 1) / multiple * multiple);
  return bytes;
}

}  // namespace

std::string gzipped(const std::string& bytes) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

std::string idx_file(const std::vector<uint32_t>& shape, const std::string& elements) {
  std::string bytes = {0, 0, 8, static_cast<char>(shape.size())};
  for (const uint32_t extent : shape) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + elements;
}

std::string cifar_batch(const std::vector<char>& labels) {
  std::string bytes;
  for (const char label : labels) bytes.append(3073, label);
  return bytes;
}

std::string tar_archive(const std::vector<std::pair<std::string, std::string>>& files) {
  std::string archive;
  for (const auto& [name, content] : files) {
    std::string header(512, '\0');
    header.replace(0, name.size(), name);
    header.replace(124, 11, fmt::format("{:011o}", content.size()));
    header[156] = name.ends_with('/') ? '5' : '0';
    header.replace(148, 8, 8, ' ');
    header.replace(148, 7, fmt::format("{:07o}", std::accumulate(header.begin(), header.end(), 0)));
    archive += header + content;
    archive.resize((archive.size() + 511) / 512 * 512);
  }
  return archive + std::string(1024, '\0');
}

std::string lmdb_1_0_file(size_t page_bytes,
                          const std::vector<std::pair<std::string, std::string>>& entries) {
  std::string file(2 * page_bytes, '\0');
  // Takes what follows a page's flags, and returns the page's number.
  const auto add_page = [&](uint64_t flags, const std::string& rest) {
    const uint64_t number = file.size() / page_bytes;
    file += padded(numbers(8, {number, 1}) + numbers(2, {0, flags}) + rest, page_bytes);
    return number;
  };
  const auto add_nodes = [&](uint64_t flags, const std::vector<std::string>& nodes) {
    std::string content(page_bytes - 24, '\0');
    size_t start = content.size();
    for (size_t i = 0; i < nodes.size(); ++i) {
      start -= padded(nodes[i], 2).size();
      content.replace(start, nodes[i].size(), nodes[i]).replace(2 * i, 2, numbers(2, {start}));
    }
    return add_page(flags, numbers(2, {2 * nodes.size(), start}) + content);
  };
  const std::function<uint64_t(size_t, size_t)> add_tree = [&](size_t first, size_t end) {
    const size_t middle = (first + end) / 2;
    const auto& [key, value] = entries[middle];
    const auto node = [](uint64_t number, uint64_t flags, const std::string& name) {
      return numbers(4, {number}) + numbers(2, {flags, name.size()}) + padded(name, 2);
    };
    if (middle > first) {
      return add_nodes(1,
                       {node(add_tree(first, middle), 0, ""), node(add_tree(middle, end), 0, key)});
    }
    if (value.size() < page_bytes / 3) return add_nodes(2, {node(value.size(), 0, key) + value});
    const uint64_t count = (23 + value.size()) / page_bytes + 1;
    const uint64_t overflow = add_page(4, numbers(4, {count}) + value);
    return add_nodes(2, {node(value.size(), 1, key) + numbers(8, {overflow, 1, count})});
  };
  const uint64_t root = add_tree(0, entries.size());
  for (const uint64_t page : {0, 1}) {
    const std::string meta = numbers(8, {page, 0}) + numbers(2, {0, 8, 0, 0}) +
                             numbers(4, {0xbeefc0de, 3}) + numbers(8, {0, file.size()}) +
                             numbers(8, {page_bytes, 0, 0, 0, 0, ~uint64_t{0}}) +
                             numbers(8, {0, 0, 0, 0, page * entries.size(), root}) +
                             numbers(8, {file.size() / page_bytes - 1, page});
    file.replace(page * page_bytes, meta.size(), meta);
  }
  return file;
}

std::string tiff_file(uint16_t height, uint16_t width, const std::string& samples,
                      std::map<uint16_t, uint16_t> tags) {
  const auto start = static_cast<uint16_t>(8 + 2 + 12 * 16 + 4);
  tags.insert(
      {{256, width}, {257, height}, {258, 8}, {262, 1}, {273, start}, {279, samples.size()}});
  std::string file = "II" + numbers(2, {42, 8, 0, tags.size()});
  for (const auto& [tag, value] : tags) file += numbers(2, {tag, 3}) + numbers(4, {1, value});
  return padded(file, start) + samples;
}

std::string transparent_webp_file(const std::string& exif) {
  const auto chunk = [](const std::string& name, const std::string& content) {
    return name + numbers(4, {content.size()}) + padded(content, 2);
  };
  const std::string pixels =
      "\x2f\x01\x00\x00\x10\x0f\x40\x20\x69\x8b\xb7\xfd\x04\x92\xb6\x78\xdb\x4f\x20\x69\x8b\xb7"
      "\xfd\x04\x92\xb6\x78\xdb\x1f\xb9\xff\x3f\x2a\x10\xd1\xff\x00"s;
  if (exif.empty()) return chunk("RIFF", "WEBP" + chunk("VP8L", pixels));
  constexpr uint64_t kHasAlphaAndExif = 0x18;
  return chunk("RIFF", "WEBP" + chunk("VP8X", numbers(4, {kHasAlphaAndExif}) + numbers(3, {1, 0})) +
                           chunk("VP8L", pixels) + chunk("EXIF", exif));
}

std::string exif_with_orientation(char orientation) {
  return "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0"s + orientation + "\0\0\0\0\0\0"s;
}

::testing::AssertionResult fails_with(const std::string& part,
                                      const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    const bool matches = std::string(error.what()).find(part) != std::string::npos;
    return ::testing::AssertionResult(matches) << "the error was: " << error.what();
  }
  return ::testing::AssertionFailure() << "there was no error";
}

FolderTest::FolderTest() : folder_(os::temporary_sibling(fs::temp_directory_path() / "anygpu")) {
  os::create_private_directory(folder());
}

fs::path FolderTest::write(const std::string& name, const std::string& bytes) const {
  fs::path path = folder() / name;
  fs::create_directories(path.parent_path());
  os::write_file_atomically(path, bytes);
  return path;
}

std::vector<std::string> FolderTest::names_in(const std::string& subfolder) const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder() / subfolder)) {
    names.push_back(entry.path().filename().string());
  }
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace anygpu::data
