// Turns the flags that choose a net into the Caffe front end's arguments.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "caffe/io/model.h"
#include "cli/commands/commands.h"

namespace anygpu::cli {

std::vector<std::filesystem::path> weight_files(const NetFlags& flags);

caffe::Model model_of(const ModelArguments& arguments);

// Of the value of -phase.
caffe::Phase phase_of(const std::string& flag);

}  // namespace anygpu::cli
