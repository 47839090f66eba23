#include <algorithm>

#include "data/formats/hdf5.h"
#include "data/formats/hdf5/calls.h"
#include "os/machine.h"
#include "os/outputs.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

using namespace hdf5;

// An open HDF5 dataset, which holds numbers or a string.
struct Dataset {
  Dataset(hid_t file, const std::string& path, const std::string& name)
      : context(fmt::format(R"(cannot read "{}" in the HDF5 file "{}")", name, path)),
        id(H5Dopen2(file, name.c_str(), H5P_DEFAULT), context),
        type(H5Dget_type(id), context),
        space(H5Dget_space(id), context) {}

  void require_numbers() const {
    const H5T_class_t kind = H5Tget_class(type);
    if (kind != H5T_FLOAT && kind != H5T_INTEGER) fail("{}: it does not hold numbers", context);
  }

  template <typename Element>
  std::vector<Element> read(hid_t as, size_t elements_per_value = 1) const {
    const auto count = static_cast<size_t>(checked(H5Sget_simple_extent_npoints(space), context));
    if (count > os::memory_bytes() / sizeof(Element) / elements_per_value) {
      fail("{}: it is larger than the machine's memory; split it into several files", context);
    }
    std::vector<Element> values(count * elements_per_value);
    if (count > 0) checked(H5Dread(id, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()), context);
    return values;
  }

  std::string context;
  Handle id;
  Handle type;
  Handle space;
};

class Reader final : public Hdf5Reader {
 public:
  explicit Reader(std::string path)
      : path_(std::move(path)),
        file_(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT),
              fmt::format("cannot read the HDF5 file \"{}\"", path_)) {}

  bool has(const std::string& name) const override {
    const auto lock = lock_library();
    return H5Lexists(file_, name.c_str(), H5P_DEFAULT) > 0;
  }

  Hdf5Array describe(const std::string& name) const override {
    const auto lock = lock_library();
    const Dataset set(file_, path_, name);
    set.require_numbers();
    std::vector<hsize_t> sizes(checked(H5Sget_simple_extent_ndims(set.space), set.context));
    H5Sget_simple_extent_dims(set.space, sizes.data(), nullptr);
    return {{sizes.begin(), sizes.end()},
            H5Tget_size(set.type) == 1 && H5Tget_sign(set.type) == H5T_SGN_NONE};
  }

  std::vector<float> floats(const std::string& name) const override {
    const auto lock = lock_library();
    return numbers<float>(name, H5T_NATIVE_FLOAT);
  }

  std::vector<uint8_t> bytes(const std::string& name) const override {
    const auto lock = lock_library();
    return numbers<uint8_t>(name, H5T_NATIVE_UINT8);
  }

  int integer(const std::string& name) const override {
    const auto lock = lock_library();
    const std::vector<int> values = numbers<int>(name, H5T_NATIVE_INT);
    if (values.size() != 1) fail(R"("{}" in the HDF5 file "{}" is not one number)", name, path_);
    return values[0];
  }

  std::string text(const std::string& name) const override {
    const auto lock = lock_library();
    const Dataset set(file_, path_, name);
    if (H5Tget_class(set.type) != H5T_STRING || H5Tis_variable_str(set.type) != 0) {
      fail("{}: it is not a text of fixed length", set.context);
    }
    const std::vector<char> letters = set.read<char>(set.type, H5Tget_size(set.type));
    return {letters.begin(), std::ranges::find(letters, '\0')};
  }

 private:
  template <typename Number>
  std::vector<Number> numbers(const std::string& name, hid_t as) const {
    const Dataset set(file_, path_, name);
    set.require_numbers();
    return set.read<Number>(as);
  }

  std::string path_;
  Handle file_;
};

}  // namespace

std::unique_ptr<Hdf5Reader> read_hdf5(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::exists(path, error)) {
    fail("cannot read the HDF5 file \"{}\": {}", path.string(),
         error ? error.message() : "it does not exist");
  }
  os::check_input(path);
  const auto lock = lock_library();
  return std::make_unique<Reader>(path.string());
}

}  // namespace anygpu::data
