// HDF5 files. A name is a path within the file, such as "data/conv1/0". Any thread may call.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace anygpu::data {

struct Hdf5Array {
  std::vector<int64_t> shape;
  bool holds_bytes = false;  // or else other numbers
};

class Hdf5Reader {
 public:
  virtual ~Hdf5Reader() = default;

  virtual bool has(const std::string& name) const = 0;
  virtual Hdf5Array describe(const std::string& name) const = 0;

  // Each converts from any kind of number.
  virtual std::vector<float> floats(const std::string& name) const = 0;
  virtual std::vector<uint8_t> bytes(const std::string& name) const = 0;
  virtual int integer(const std::string& name) const = 0;

  virtual std::string text(const std::string& name) const = 0;
};

// Builds a file in memory. Groups are made as the names need them.
class Hdf5Writer {
 public:
  virtual ~Hdf5Writer() = default;

  virtual void add_group(const std::string& name) = 0;
  virtual void add_floats(const std::string& name, const std::vector<int64_t>& shape,
                          std::span<const float> values) = 0;
  virtual void add_bytes(const std::string& name, const std::vector<int64_t>& shape,
                         std::span<const uint8_t> values) = 0;
  virtual void add_integer(const std::string& name, int value) = 0;
  virtual void add_text(const std::string& name, const std::string& text) = 0;

  // Writes the file, atomically.
  virtual void commit() = 0;
};

// In a build without HDF5, the other two say how to get it.
bool has_hdf5();
std::unique_ptr<Hdf5Reader> read_hdf5(const std::filesystem::path& path);
std::unique_ptr<Hdf5Writer> create_hdf5(const std::filesystem::path& path);

}  // namespace anygpu::data
