// Scoring a trained model.
#pragma once

#include <functional>
#include <memory>

#include "caffe/io/model.h"

namespace anygpu {
class Device;
}

namespace anygpu::caffe {

struct EvaluationOptions {
  int iterations = 50;

  // Both are optional. With `on_batch`, the host waits for every batch.
  std::function<void(int batch, const std::vector<Output>& outputs)> on_batch;
  std::function<void(const std::string& text)> on_note;
};

// Means over the batches.
struct Evaluation {
  float loss = 0;
  std::vector<Output> outputs;
};

// Runs the model's TEST phase.
Evaluation evaluate(const Model& model, const std::shared_ptr<Device>& device,
                    const EvaluationOptions& options);

}  // namespace anygpu::caffe
