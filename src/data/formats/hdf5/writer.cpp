#include "data/formats/hdf5.h"
#include "data/formats/hdf5/calls.h"
#include "os/files.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

using namespace hdf5;
namespace fs = std::filesystem;

hid_t create_in_memory(const fs::path& path, std::string_view context) {
  constexpr size_t kGrowthBytes = size_t{4} << 20;
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), context);
  checked(H5Pset_fapl_core(access, kGrowthBytes, false), context);
  // The library tells its files apart by name, even those in memory.
  const std::string name = os::temporary_sibling(path).string();
  return checked(H5Fcreate(name.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access), context);
}

class Writer final : public Hdf5Writer {
 public:
  explicit Writer(const fs::path& path)
      : path_(path),
        context_(fmt::format("cannot write \"{}\"", path.string())),
        file_(create_in_memory(path, context_), context_),
        naming_(H5Pcreate(H5P_LINK_CREATE), context_) {
    checked(H5Pset_create_intermediate_group(naming_, 1), context_);
  }

  void add_group(const std::string& name) override {
    const auto lock = lock_library();
    const Handle group(H5Gcreate2(file_, name.c_str(), naming_, H5P_DEFAULT, H5P_DEFAULT),
                       context_);
  }

  void add_floats(const std::string& name, const std::vector<int64_t>& shape,
                  std::span<const float> values) override {
    const auto lock = lock_library();
    add(name, {shape.begin(), shape.end()}, H5T_NATIVE_FLOAT, values.data());
  }

  void add_bytes(const std::string& name, const std::vector<int64_t>& shape,
                 std::span<const uint8_t> values) override {
    const auto lock = lock_library();
    add(name, {shape.begin(), shape.end()}, H5T_NATIVE_UINT8, values.data());
  }

  void add_integer(const std::string& name, int value) override {
    const auto lock = lock_library();
    add(name, {1}, H5T_NATIVE_INT, &value);
  }

  void add_text(const std::string& name, const std::string& text) override {
    const auto lock = lock_library();
    const Handle type(H5Tcopy(H5T_C_S1), context_);
    checked(H5Tset_size(type, text.size() + 1), context_);
    add(name, {}, type, text.c_str());
  }

  void commit() override { os::write_file_atomically(path_, content()); }

 private:
  void add(const std::string& name, const std::vector<hsize_t>& shape, hid_t type,
           const void* values) {
    const std::string context = fmt::format("{}: \"{}\"", context_, name);
    const Handle space(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr),
                       context);
    const Handle set(
        H5Dcreate2(file_, name.c_str(), type, space, naming_, H5P_DEFAULT, H5P_DEFAULT), context);
    checked(H5Dwrite(set, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values), context);
  }

  std::string content() const {
    const auto lock = lock_library();
    checked(H5Fflush(file_, H5F_SCOPE_LOCAL), context_);
    std::string bytes(checked(H5Fget_file_image(file_, nullptr, 0), context_), '\0');
    checked(H5Fget_file_image(file_, bytes.data(), bytes.size()), context_);
    return bytes;
  }

  fs::path path_;
  std::string context_;
  Handle file_;
  Handle naming_;
};

}  // namespace

std::unique_ptr<Hdf5Writer> create_hdf5(const fs::path& path) {
  const auto lock = lock_library();
  return std::make_unique<Writer>(path);
}

}  // namespace anygpu::data
