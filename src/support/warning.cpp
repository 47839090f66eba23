#include "support/warning.h"

#include <fmt/core.h>

#include "support/printable.h"

namespace anygpu {
namespace {

void print_warning(std::string_view text) {
  fmt::print(stderr, "warning: {}\n", text);
}

void print_line(std::string_view text) {
  fmt::print(stderr, "{}\n", text);
}

void (*warning_handler)(std::string_view) = print_warning;
void (*information_handler)(std::string_view) = print_line;

}  // namespace

void warn(std::string_view text) {
  warning_handler(printable_message(text));
}

void inform(std::string_view text) {
  information_handler(printable(text));
}

void set_warning_handler(void (*handler)(std::string_view text)) {
  warning_handler = handler;
}

void set_information_handler(void (*handler)(std::string_view text)) {
  information_handler = handler;
}

}  // namespace anygpu
