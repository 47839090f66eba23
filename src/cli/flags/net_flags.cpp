#include "cli/flags/net_flags.h"

#include "support/text.h"

namespace anygpu::cli {

std::vector<std::filesystem::path> weight_files(const NetFlags& flags) {
  const std::vector<std::string> names = split(flags.weights, ',');
  return {names.begin(), names.end()};
}

caffe::Model model_of(const ModelArguments& arguments) {
  return {.path = arguments.model,
          .weights = weight_files(arguments.net),
          .level = arguments.net.level.value_or(0),
          .stages = split(arguments.net.stages, ','),
          .precision = arguments.net.precision,
          .memory_limit = arguments.net.memory_limit};
}

caffe::Phase phase_of(const std::string& flag) {
  return flag == "TEST" ? caffe::Phase::test : caffe::Phase::train;
}

}  // namespace anygpu::cli
