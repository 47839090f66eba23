// All that the program prints. Results go to standard output, the rest to standard error.
// Control characters and bytes that are not UTF-8 are escaped.
#pragma once

#include <filesystem>
#include <source_location>
#include <string>
#include <string_view>

namespace anygpu::cli {

struct LogOptions {
  bool shows_log = true;
  bool shows_warnings = true;
  bool has_prefix = true;
  std::filesystem::path folder;  // for a copy of the log, if any
  std::string program;           // which names that copy
};

void configure_log(LogOptions options);

// Ends the text with a line break if it has none. Fails if it cannot be written. Line breaks
// stay, so a name within the text needs printable().
void print_result(std::string_view text);

// A line for a person to read.
void say(std::string_view text);

// A line of Caffe's log. Unless a terminal shows it, it has the prefix that log parsers expect.
void log(std::string_view text, std::source_location origin = std::source_location::current());

// Likewise, but not for a terminal, where a progress bar tells the same.
void log_progress(std::string_view text,
                  std::source_location origin = std::source_location::current());

// Holds the warning back until the first line has been printed, because that line must name the
// device. Any thread may call it.
void warn_once_started(std::string_view text);

// Prints the warnings that are still held back.
void show_waiting_warnings();

void print_error(std::string_view text);

// Replaces the terminal's last line, which stays below what is printed later. Empty removes it.
void show_status(std::string text);

}  // namespace anygpu::cli
