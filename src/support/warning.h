#pragma once

#include <string_view>

namespace anygpu {

// Tells the user of something that does not stop the work.
void warn(std::string_view text);

// Warnings go to standard error until a front end takes them.
void set_warning_handler(void (*handler)(std::string_view text));

}  // namespace anygpu
