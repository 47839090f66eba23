#include "caffe/run/log_lines.h"

#include <fmt/core.h>

namespace anygpu::caffe {
namespace {

void add_output_lines(std::vector<std::string>& lines, std::string_view net,
                      const std::vector<Output>& outputs) {
  int index = 0;
  for (const std::string& score : score_lines(outputs)) {
    lines.push_back(fmt::format("    {} net output #{}: {}", net, index++, score));
  }
}

}  // namespace

std::vector<std::string> score_lines(const std::vector<Output>& outputs) {
  std::vector<std::string> lines;
  for (const Output& output : outputs) {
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

std::vector<std::string> loss_lines(const LossReport& report, int iterations, double seconds) {
  std::vector<std::string> lines = {
      fmt::format("Iteration {} ({:g} iter/s, {:g}s/{} iters), loss = {:g}", report.iteration,
                  seconds > 0 ? iterations / seconds : 0, seconds, iterations, report.loss)};
  add_output_lines(lines, "Train", report.outputs);
  lines.push_back(fmt::format("Iteration {}, lr = {:g}", report.iteration, report.learning_rate));
  if (report.loss_scale) lines.push_back(fmt::format("Loss scale: {:g}", *report.loss_scale));
  return lines;
}

std::string final_loss_line(int iteration, float loss) {
  return fmt::format("Iteration {}, loss = {:g}", iteration, loss);
}

std::string test_start_line(int iteration, int net) {
  return fmt::format("Iteration {}, Testing net (#{})", iteration, net);
}

std::vector<std::string> test_lines(const TestReport& report) {
  std::vector<std::string> lines;
  if (report.loss) lines.push_back(fmt::format("Test loss: {:g}", *report.loss));
  add_output_lines(lines, "Test", report.outputs);
  return lines;
}

std::string snapshot_line(SnapshotFile kind, const std::filesystem::path& path) {
  return fmt::format("Snapshotting {}to {} file {}",
                     kind == SnapshotFile::solver_state ? "solver state " : "",
                     path.extension() == ".h5" ? "HDF5" : "binary proto", path.string());
}

}  // namespace anygpu::caffe
