#include "samples.h"

#include <algorithm>

#define ZLIB_CONST
#include <zlib.h>

#include "support/error.h"

namespace anygpu::data {

namespace fs = std::filesystem;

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
    archive += header + content;
    archive.resize((archive.size() + 511) / 512 * 512);
  }
  return archive + std::string(1024, '\0');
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
