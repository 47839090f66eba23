// Lines of the log that several commands print.
#pragma once

#include <string>
#include <vector>

#include "caffe/net/outputs.h"
#include "graph/precision.h"

namespace anygpu::cli {

std::string precision_line(Precision precision);

// A line for each value: "accuracy = 0.99", "loss = 0.03 (* 1 = 0.03 loss)".
std::vector<std::string> score_lines(const std::vector<caffe::Output>& outputs);

}  // namespace anygpu::cli
