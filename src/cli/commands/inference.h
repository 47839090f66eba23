// Sending files through a net, in as many batches as they need.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "caffe/io/model.h"
#include "cli/commands/input_files.h"
#include "device/device_info.h"

namespace anygpu::cli {

struct InferenceRequest {
  caffe::Model model;
  std::vector<std::string> inputs;           // each FILE or BLOB=FILE
  data::Preprocessing steps;                 // for the net's first input
  std::map<std::string, Shape> shapes = {};  // in place of those that the net declares
  std::optional<int> batch = {};             // likewise, of all inputs
  std::vector<std::string> blobs = {};       // to read; else the net's outputs
};

struct Inference {
  std::vector<std::string> examples;  // the names of those in the first input
  std::vector<std::string> blobs;
  std::vector<data::Array> arrays;      // one for each blob
  std::vector<std::string> files = {};  // that filled the inputs
};

Inference infer(const InferenceRequest& request, const DeviceInfo& device);

}  // namespace anygpu::cli
