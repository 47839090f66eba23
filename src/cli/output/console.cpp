#include "cli/output/console.h"

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <mutex>
#include <optional>
#include <utility>

#include <fmt/chrono.h>

#include "os/append_only_file.h"
#include "os/files.h"
#include "os/machine.h"
#include "os/process.h"
#include "support/error.h"
#include "support/printable.h"

namespace anygpu::cli {
namespace {

namespace fs = std::filesystem;

// A file that is named as glog would name it, and that the link PROGRAM.INFO then leads to.
os::AppendOnlyFile open_log_file(const fs::path& folder, const std::string& program) {
  const std::string name =
      printable(fmt::format("{}.{}.{}.log.INFO.{:%Y%m%d-%H%M%S}.{}", program, os::host_name(),
                            os::environment("USER").value_or("invalid-user"),
                            os::local_time(std::time(nullptr)), os::process_id()));
  os::create_folders(folder);
  os::AppendOnlyFile file(folder / name);

  // Not every system or file system has links, and the log does without.
  const fs::path link = folder / (printable(program) + ".INFO");
  std::error_code ignored;
  if (fs::is_symlink(link, ignored)) fs::remove(link, ignored);
  fs::create_symlink(name, link, ignored);
  return file;
}

constexpr std::string_view kEraseLine = "\r\033[K";

std::recursive_mutex mutex;  // for all that follows
LogOptions log_options;
std::optional<os::AppendOnlyFile> log_file;
std::string status;
std::string waiting_warnings;
bool has_started = false;

bool write(std::FILE* stream, std::string_view text) {
  return std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
         std::fflush(stream) == 0;
}

// Losing the log must not lose the training, so a failed write is no error.
void write_above_status(std::string_view lines) {
  write(stderr, fmt::format("{}{}{}", status.empty() ? "" : kEraseLine, lines, status));
}

// "I0210 13:39:22.381027 25210 train.cpp:204] ", as glog writes it.
std::string glog_prefix(char severity, const std::source_location& origin) {
  if (!log_options.has_prefix) return {};
  using Clock = std::chrono::system_clock;
  const auto now = Clock::now();
  const auto second = std::chrono::floor<std::chrono::seconds>(now);
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(now - second);
  const std::tm time = os::local_time(Clock::to_time_t(second));
  return fmt::format("{}{:02}{:02} {:02}:{:02}:{:02}.{:06} {:5} {}:{}] ", severity, time.tm_mon + 1,
                     time.tm_mday, time.tm_hour, time.tm_min, time.tm_sec, micros.count(),
                     os::process_id(),
                     std::filesystem::path(origin.file_name()).filename().string(), origin.line());
}

void keep(char severity, std::string_view text,
          std::source_location origin = std::source_location::current()) {
  if (log_file)
    log_file->append(fmt::format("{}{}\n", glog_prefix(severity, origin), printable(text)));
}

}  // namespace

void configure_log(LogOptions options) {
  const std::scoped_lock lock(mutex);
  log_options = std::move(options);
  if (log_options.folder.empty()) return;
  try {
    log_file = open_log_file(log_options.folder, log_options.program);
  } catch (const Error& error) {
    warn_once_started(fmt::format("there will be no log file: {}", error.what()));
  }
}

void print_result(std::string_view text) {
  if (!write(stdout,
             fmt::format("{}{}", printable_lines(text), text.ends_with('\n') ? "" : "\n"))) {
    fail("cannot write to standard output: {}", std::generic_category().message(errno));
  }
}

void say(std::string_view text) {
  const std::scoped_lock lock(mutex);
  write_above_status(printable(text) + '\n');
  show_waiting_warnings();
}

void log(std::string_view text, std::source_location origin) {
  const std::scoped_lock lock(mutex);
  if (!log_options.shows_log) return show_waiting_warnings();
  say(fmt::format("{}{}", os::standard_error_is_terminal() ? "" : glog_prefix('I', origin), text));
  keep('I', text, origin);
}

void log_progress(std::string_view text, std::source_location origin) {
  if (!os::standard_error_is_terminal()) return log(text, origin);
  const std::scoped_lock lock(mutex);
  if (log_options.shows_log) keep('I', text, origin);
}

void warn_once_started(std::string_view text) {
  const std::scoped_lock lock(mutex);
  if (!log_options.shows_warnings) return;
  waiting_warnings += fmt::format("warning: {}\n", printable_message(text));
  if (has_started) show_waiting_warnings();
  keep('W', text);
}

void show_waiting_warnings() {
  const std::scoped_lock lock(mutex);
  has_started = true;
  if (!waiting_warnings.empty()) write_above_status(std::exchange(waiting_warnings, {}));
}

void print_error(std::string_view text) {
  const std::scoped_lock lock(mutex);
  show_status("");
  write_above_status(
      fmt::format("error: {}{}", printable_message(text), text.ends_with('\n') ? "" : "\n"));
  keep('E', text);
}

void show_status(std::string text) {
  const std::scoped_lock lock(mutex);
  if (text.empty() && status.empty()) return;
  status = std::move(text);
  write(stderr, fmt::format("{}{}", kEraseLine, status));
}

}  // namespace anygpu::cli
