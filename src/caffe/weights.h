// A net's parameters in .caffemodel and .caffemodel.h5 files.
#pragma once

#include <filesystem>
#include <vector>

#include "caffe/net.h"

namespace anygpu::caffe {

// Layers are matched by name, and one that the file lacks keeps its values.
void load_weights(const std::filesystem::path& path, const std::vector<const Net*>& nets,
                  const Workspace& workspace);

// Tensors that are laid out like the parameters that they belong to.
using ParameterTensors = std::map<const Parameter*, Tensor>;

// Fails unless save_weights() could write the net in HDF5, which has one place for each name.
void check_hdf5_can_hold(const Net& net, const std::filesystem::path& path);

// Atomically, and in HDF5 if the name ends in ".h5". `diffs` fill the `diff` field of their
// parameters' blobs.
void save_weights(const std::filesystem::path& path, const Net& net,
                  const ParameterTensors& diffs = {});

}  // namespace anygpu::caffe
