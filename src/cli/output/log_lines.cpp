#include "cli/output/log_lines.h"

#include <fmt/core.h>

namespace anygpu::cli {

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
