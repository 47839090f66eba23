// Solver states, in files that Caffe reads and writes too.
#pragma once

#include <filesystem>
#include <string>

#include "caffe/solver/learning_rate.h"
#include "caffe/solver/optimizer.h"

namespace anygpu::caffe {

// Fails unless files whose names start with `prefix` can be written.
void check_snapshots_can_be_written(const std::string& prefix);

// Atomically, and in HDF5 if the name ends in ".h5". `weights` is the file that holds the net of
// the same moment.
void save_solver_state(const std::filesystem::path& path, const std::filesystem::path& weights,
                       const Progress& progress, const Net& net, const Optimizer& optimizer);

// Restores the net's weights, and the optimizer's history and loss scale.
Progress load_solver_state(const std::filesystem::path& path, const Net& net,
                           const Optimizer& optimizer, const Workspace& workspace);

}  // namespace anygpu::caffe
