#pragma once

#include <string_view>

namespace anygpu {

// Tells the user of something that does not stop the work.
void warn(std::string_view text);

// Tells the user why the work takes longer than usual.
void inform(std::string_view text);

// Warnings and information go to standard error unless a front end sets a handler.
void set_warning_handler(void (*handler)(std::string_view text));
void set_information_handler(void (*handler)(std::string_view text));

}  // namespace anygpu
