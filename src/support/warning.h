#pragma once

#include <string_view>

namespace anygpu {

// Tells the user of something that does not stop the work.
void warn(std::string_view text);

// Tells the user why the work takes longer than usual.
void inform(std::string_view text);

// Both go to standard error until a front end takes them.
void set_warning_handler(void (*handler)(std::string_view text));
void set_information_handler(void (*handler)(std::string_view text));

}  // namespace anygpu
