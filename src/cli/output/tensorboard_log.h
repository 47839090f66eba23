#pragma once

#include <chrono>

#include "caffe/run/training.h"
#include "summary/event_writer.h"

namespace anygpu::cli {

// Records a training run for TensorBoard. It waits for the device only where the log would.
class TensorBoardLog {
 public:
  TensorBoardLog(const std::filesystem::path& folder, caffe::TrainingStart start);

  bool wants_loss(int iteration) const { return iteration % loss_interval_ == 0; }

  void on_iteration(int iterations_done);
  void on_loss(const caffe::LossReport& report);
  void on_final_loss(int iteration, float loss);
  void on_test(const caffe::TestReport& report);

 private:
  using Clock = std::chrono::steady_clock;

  struct Sample {
    int iteration = 0;
    Clock::time_point time;
  };

  void add_outputs(const std::string& group, int iteration,
                   const std::vector<caffe::Output>& outputs);
  void add_weights(int iteration);

  summary::EventWriter events_;
  caffe::TrainingStart start_;
  int loss_interval_;
  int64_t weights_interval_;
  std::optional<Sample> last_;
};

}  // namespace anygpu::cli
