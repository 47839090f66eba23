// Loads weights for inference, where every layer needs trained values.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "caffe/net/net.h"

namespace anygpu::caffe {

// Later files override earlier ones. Fails if a layer would keep its initial values, because the
// results would silently be meaningless. With `blobs`, only the layers that lead to those blobs are
// checked.
void load_trained_weights(const std::vector<std::filesystem::path>& files, const Net& net,
                          const Workspace& workspace, const std::vector<std::string>& blobs = {});

}  // namespace anygpu::caffe
