#include "cli/output/progress.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "cli/output/console.h"
#include "os/process.h"

namespace anygpu::cli {
namespace {

constexpr auto kRedrawInterval = std::chrono::milliseconds(250);
constexpr int kPipeWidth = 100;

// The figures take about this much, and a bar that changed its length with them would flicker.
constexpr int kFigureColumns = 60;
constexpr int kLongestBar = 30;
constexpr int kShortestBar = 5;

}  // namespace

std::string format_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

ProgressBar::ProgressBar(const caffe::TrainingStart& start)
    : total_(std::max(start.max_iterations, 1)),
      images_per_iteration_(start.images_per_iteration),
      on_terminal_(os::standard_error_is_terminal()) {
  if (on_terminal_) show_status("Building kernels...");
}

ProgressBar::~ProgressBar() {
  show_status("");
}

bool ProgressBar::wants_loss(int iterations_done) const {
  if (!first_) return true;
  if (on_terminal_) return Clock::now() - last_.time >= kRedrawInterval;
  return tenth_of(iterations_done + 1) > tenth_of(last_.done);
}

void ProgressBar::update(const caffe::LossReport& report) {
  last_ = {std::min(report.iteration + 1, total_), Clock::now()};
  if (!first_) first_ = last_;

  // A line that fills the last column wraps on some terminals.
  const int width = on_terminal_ ? std::max(os::terminal_width() - 1, 0) : kPipeWidth;
  // "[#####     ] 500/1000  loss 0.231  1840 images/s  0:17 left"
  std::string line;
  if (const int length = std::min(width - kFigureColumns, kLongestBar); length >= kShortestBar) {
    const int64_t filled = int64_t{length} * last_.done / total_;
    line = fmt::format("[{:<{}}] ", std::string(filled, '#'), length);
  }
  line += fmt::format("{}/{}  loss {:.3f}", last_.done, total_, report.loss);
  const double seconds = std::chrono::duration<double>(last_.time - first_->time).count();
  if (seconds > 0 && last_.done > first_->done) {
    const double iterations_per_second = (last_.done - first_->done) / seconds;
    line += fmt::format("  {:.0f} images/s  {} left",
                        iterations_per_second * static_cast<double>(images_per_iteration_),
                        format_duration((total_ - last_.done) / iterations_per_second));
  }
  if (on_terminal_) return show_status(line.substr(0, width));
  say(line.substr(0, width));
}

std::string precision_line(Precision precision) {
  return fmt::format("Precision: {}", name_of(precision));
}

}  // namespace anygpu::cli
