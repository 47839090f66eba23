// The lines of Caffe's log, which people parse to plot their training.
#pragma once

#include <string>
#include <vector>

#include "caffe/run/training.h"

namespace anygpu::caffe {

// A line for each value: "accuracy = 0.99", "loss = 0.03 (* 1 = 0.03 loss)".
std::vector<std::string> score_lines(const std::vector<Output>& outputs);

// `iterations` and `seconds` count from the previous report.
std::vector<std::string> loss_lines(const LossReport& report, int iterations, double seconds);
std::string final_loss_line(int iteration, float loss);

std::string test_start_line(int iteration, int net);
std::vector<std::string> test_lines(const TestReport& report);

std::string snapshot_line(SnapshotFile kind, const std::filesystem::path& path);

}  // namespace anygpu::caffe
