// Between the text of Caffe's flags and log lines, and the values that they stand for.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "caffe/model.h"
#include "caffe/outputs.h"
#include "cli/commands.h"

namespace anygpu::cli {

std::vector<std::filesystem::path> weight_files(const NetFlags& flags);

caffe::Model model_of(const ModelArguments& arguments);

// Of the value of -phase.
caffe::Phase phase_of(const std::string& flag);

std::string precision_line(Precision precision);

// A line for each value: "accuracy = 0.99", "loss = 0.03 (* 1 = 0.03 loss)".
std::vector<std::string> score_lines(const std::vector<caffe::Output>& outputs);

}  // namespace anygpu::cli
