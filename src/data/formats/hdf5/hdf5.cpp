#include "data/formats/hdf5.h"

#include <algorithm>
#include <mutex>

#include <hdf5.h>

#include "os/files.h"
#include "os/machine.h"
#include "os/outputs.h"
#include "support/error.h"
#include "support/non_copyable.h"

namespace anygpu::data {
namespace {

// Most builds of the library are not thread-safe, so every call needs this lock. Taking it also
// stops the library from printing its errors.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lock_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return lock;
}

// Fails with `context` followed by the library's own message.
[[noreturn]] void refuse(std::string_view context) {
  const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  std::string reason = "it is damaged";
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &reason);
  fail("{}: {}", context, reason);
}

template <typename Result>
Result checked(Result result, std::string_view context) {
  if (result < 0) refuse(context);
  return result;
}

// Owns an identifier of any kind.
class Handle : NonCopyable {
 public:
  Handle(hid_t id, std::string_view context) : id_(checked(id, context)) {}
  ~Handle() {
    const auto lock = lock_library();
    H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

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

bool has_hdf5() {
  return true;
}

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

std::unique_ptr<Hdf5Writer> create_hdf5(const fs::path& path) {
  const auto lock = lock_library();
  return std::make_unique<Writer>(path);
}

}  // namespace anygpu::data
