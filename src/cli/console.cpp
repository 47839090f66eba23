#include "cli/console.h"

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "os/process.h"
#include "support/error.h"

namespace anygpu::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\033[K";

std::string status;
std::string waiting_warnings;

bool write(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

// Losing the log must not lose the training, so a failed write is no error.
void write_above_status(std::string_view lines) {
  write(stderr, fmt::format("{}{}{}", status.empty() ? "" : kEraseLine, lines, status));
}

// "I0210 13:39:22.381027 25210 train.cpp:204] ", as glog writes it.
std::string glog_prefix(const std::source_location& origin) {
  using Clock = std::chrono::system_clock;
  const auto now = Clock::now();
  const auto second = std::chrono::floor<std::chrono::seconds>(now);
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(now - second);
  const std::tm time = os::local_time(Clock::to_time_t(second));
  return fmt::format("I{:02}{:02} {:02}:{:02}:{:02}.{:06} {:5} {}:{}] ", time.tm_mon + 1,
                     time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec, micros.count(),
                     os::process_id(),
                     std::filesystem::path(origin.file_name()).filename().string(), origin.line());
}

}  // namespace

void print_result(std::string_view text) {
  if (!write(stdout, fmt::format("{}{}", text, text.ends_with('\n') ? "" : "\n"))) {
    fail("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void say(std::string_view text) {
  write_above_status(fmt::format("{}\n{}", text, std::exchange(waiting_warnings, {})));
}

void log(std::string_view text, std::source_location origin) {
  say(fmt::format("{}{}", os::standard_error_is_terminal() ? "" : glog_prefix(origin), text));
}

void warn_once_started(std::string_view text) {
  waiting_warnings += fmt::format("warning: {}\n", text);
}

void print_error(std::string_view text) {
  show_status("");
  write_above_status(fmt::format("error: {}{}", text, text.ends_with('\n') ? "" : "\n"));
}

void show_status(std::string text) {
  if (text.empty() && status.empty()) return;
  status = std::move(text);
  write(stderr, fmt::format("{}{}", kEraseLine, status));
}

}  // namespace anygpu::cli
