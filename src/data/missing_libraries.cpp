// Reports the optional libraries that this build lacks.
#include "data/databases/backends.h"
#include "data/formats/hdf5.h"
#include "support/error.h"

namespace anygpu::data {
namespace {

[[noreturn, maybe_unused]] void refuse(const std::filesystem::path& path, std::string_view library,
                                       std::string_view package, std::string_view option) {
  fail(
      "\"{}\" needs {}, and this anygpu was built without it. Install {} or your system's "
      "equivalent, and build again with -D{}=ON",
      path.string(), library, package, option);
}

}  // namespace

#ifdef ANYGPU_WITHOUT_LEVELDB

bool has_leveldb() {
  return false;
}

std::unique_ptr<DatabaseReader> read_leveldb(const std::filesystem::path& folder) {
  refuse(folder, "LevelDB", "libleveldb-dev", "ANYGPU_LEVELDB");
}

std::unique_ptr<DatabaseWriter> create_leveldb(const std::filesystem::path& folder) {
  refuse(folder, "LevelDB", "libleveldb-dev", "ANYGPU_LEVELDB");
}

#endif
#ifdef ANYGPU_WITHOUT_HDF5

bool has_hdf5() {
  return false;
}

std::unique_ptr<Hdf5Reader> read_hdf5(const std::filesystem::path& path) {
  refuse(path, "HDF5", "libhdf5-dev", "ANYGPU_HDF5");
}

std::unique_ptr<Hdf5Writer> create_hdf5(const std::filesystem::path& path) {
  refuse(path, "HDF5", "libhdf5-dev", "ANYGPU_HDF5");
}

#endif

}  // namespace anygpu::data
