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

struct Progress {
  int done = 0;
  int total = 0;
  float loss = 0;
  double images_per_second = 0;  // 0 until it is known
  double seconds_left = 0;
};

// "[#####     ] 500/1000  loss 0.231  1840 images/s  0:17 left", at most `width` long.
std::string format_progress(const Progress& progress, int width) {
  std::string line;
  if (const int length = std::min(width - kFigureColumns, kLongestBar); length >= kShortestBar) {
    const int64_t filled = int64_t{length} * progress.done / progress.total;
    line = fmt::format("[{:<{}}] ", std::string(filled, '#'), length);
  }
  line += fmt::format("{}/{}  loss {:.3f}", progress.done, progress.total, progress.loss);
  if (progress.images_per_second > 0) {
    line += fmt::format("  {:.0f} images/s  {} left", progress.images_per_second,
                        format_duration(progress.seconds_left));
  }
  return line.substr(0, std::max(width, 0));
}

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

  Progress progress{.done = last_.done, .total = total_, .loss = report.loss};
  const double seconds = std::chrono::duration<double>(last_.time - first_->time).count();
  if (seconds > 0 && last_.done > first_->done) {
    const double iterations_per_second = (last_.done - first_->done) / seconds;
    progress.images_per_second = iterations_per_second * static_cast<double>(images_per_iteration_);
    progress.seconds_left = (total_ - last_.done) / iterations_per_second;
  }
  if (on_terminal_) {
    // A line that fills the last column wraps on some terminals.
    show_status(format_progress(progress, os::terminal_width() - 1));
  } else {
    say(format_progress(progress, kPipeWidth));
  }
}

}  // namespace anygpu::cli
