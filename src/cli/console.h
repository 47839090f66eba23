// All that the program prints. Results go to standard output, the rest to standard error.
#pragma once

#include <source_location>
#include <string>
#include <string_view>

namespace anygpu::cli {

// Ends the text with a line break if it has none. Fails if it cannot be written.
void print_result(std::string_view text);

// A line for a person to read.
void say(std::string_view text);

// A line of Caffe's log. Unless a terminal shows it, it has the prefix that log parsers expect.
void log(std::string_view text, std::source_location origin = std::source_location::current());

// Follows the next line that is said or logged, because the first line names the device.
void warn_once_started(std::string_view text);

void print_error(std::string_view text);

// Replaces the terminal's last line, which stays below what is printed later. Empty removes it.
void show_status(std::string text);

}  // namespace anygpu::cli
