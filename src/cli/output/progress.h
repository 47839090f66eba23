// How the commands report scores and progress.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "caffe/io/model.h"
#include "caffe/run/training.h"
#include "graph/precision.h"
#include "support/non_copyable.h"

namespace anygpu::cli {

// "0:17", "12:05", "3:00:00".
std::string format_duration(double seconds);

// Shows how far training has come: redrawn on a terminal, a line for each tenth elsewhere.
class ProgressBar : NonCopyable {
 public:
  explicit ProgressBar(const caffe::TrainingStart& start);
  ~ProgressBar();

  // Fetching the loss makes the host wait for the device, so the bar asks a few times a second.
  bool wants_loss(int iterations_done) const;

  void update(const caffe::LossReport& report);

 private:
  using Clock = std::chrono::steady_clock;

  struct Sample {
    int done = 0;
    Clock::time_point time;
  };

  int tenth_of(int done) const { return static_cast<int>(int64_t{10} * done / total_); }

  int total_;
  int64_t images_per_iteration_;
  bool on_terminal_;
  std::optional<Sample> first_;  // Speed counts from here, when the kernels have been built.
  Sample last_;
};

std::string precision_line(Precision precision);

}  // namespace anygpu::cli
