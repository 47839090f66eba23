// The two formats of a solver's state.
#pragma once

#include <filesystem>

#include "caffe/schema/blobs.pb.h"

namespace anygpu::caffe {

// The file's content tells its format.
proto::SolverState read_state_file(const std::filesystem::path& path);

// Atomically, and in HDF5 if the name ends in ".h5".
void write_state_file(const std::filesystem::path& path, const proto::SolverState& state);

}  // namespace anygpu::caffe
