// A net's parameters in .caffemodel and .caffemodel.h5 files.
#pragma once

#include <filesystem>
#include <set>
#include <vector>

#include "caffe/net/net.h"

namespace anygpu::caffe {

using ParameterSet = std::set<const Parameter*>;

// Layers are matched by name, and one that the file lacks keeps its values. Returns the parameters
// that it wrote.
ParameterSet load_weights(const std::filesystem::path& path, const std::vector<const Net*>& nets,
                          const Workspace& workspace);

// Tensors that are laid out like the parameters that they belong to.
using ParameterTensors = std::map<const Parameter*, Tensor>;

// Fails unless save_weights() could write the net in HDF5, which has one place for each name.
void check_hdf5_can_hold(const Net& net, const std::filesystem::path& path);

// Atomically, and in HDF5 if the name ends in ".h5". `diffs` fill the `diff` field of their
// parameters' blobs.
void save_weights(const std::filesystem::path& path, const Net& net,
                  const ParameterTensors& diffs = {});

// In HDF5, whatever the name.
void save_hdf5_weights(const std::filesystem::path& path, const Net& net,
                       const ParameterTensors& diffs = {});

// Later files override earlier ones. Fails if a layer would keep its initial values, because the
// results would silently be meaningless. With `blobs`, only the layers that lead to those blobs are
// checked.
void load_trained_weights(const std::vector<std::filesystem::path>& files, const Net& net,
                          const Workspace& workspace, const std::vector<std::string>& blobs = {});

}  // namespace anygpu::caffe
