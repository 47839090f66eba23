#include "cli/caffe_text.h"

#include <fmt/core.h>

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

std::string precision_line(Precision precision) {
  return fmt::format("Precision: {}", name_of(precision));
}

std::vector<std::string> score_lines(const std::vector<caffe::Output>& outputs) {
  std::vector<std::string> lines;
  for (const caffe::Output& output : outputs) {
    for (const float value : output.values) {
      std::string line = fmt::format("{} = {:g}", output.name, value);
      if (const float weight = output.loss_weight; weight != 0) {
        line += fmt::format(" (* {:g} = {:g} loss)", weight, weight * value);
      }
      lines.push_back(std::move(line));
    }
  }
  return lines;
}

}  // namespace anygpu::cli
