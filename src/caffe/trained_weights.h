// Weights for a net whose results are wanted, as opposed to one that will be trained.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "caffe/net.h"

namespace anygpu::caffe {

// Later files override earlier ones. Fails if they leave a layer at values that were meant only as
// a start for learning, since its results would look like a trained net's. With `blobs`, only the
// layers that lead to those count.
void load_trained_weights(const std::vector<std::filesystem::path>& files, const Net& net,
                          const Workspace& workspace, const std::vector<std::string>& blobs = {});

}  // namespace anygpu::caffe
