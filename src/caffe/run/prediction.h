// Running a trained model's TEST phase, to read its blobs.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "caffe/io/model.h"
#include "data/formats/record.h"
#include "graph/types.h"
#include "support/non_copyable.h"

namespace anygpu {
class Device;
}

namespace anygpu::caffe {

struct Workspace;

struct PredictionOptions {
  std::vector<std::string> blobs;
  std::map<std::string, Shape> input_shapes;  // in place of those that Input layers declare
  std::function<void(const std::string& text)> on_note;
};

class Predictor : NonCopyable {
 public:
  Predictor(const Model& model, const std::shared_ptr<Device>& device,
            const PredictionOptions& options);
  ~Predictor();

  // Fills the top of an Input layer for the passes to come.
  void write_input(const std::string& blob, const std::vector<float>& values);

  // One pass. Data layers move on to their next batch. The result follows the options' `blobs`.
  std::vector<data::Array> run();

 private:
  struct Job;

  std::unique_ptr<Workspace> workspace_;
  std::shared_ptr<Job> job_;
};

// A .binaryproto file, such as a mean image.
data::Array read_blob_file(const std::filesystem::path& path);

}  // namespace anygpu::caffe
