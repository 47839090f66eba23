#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anygpu {

// Returns the known word that `word` most likely misspells, if one is close enough. Case is
// ignored.
std::optional<std::string> nearest_spelling(std::string_view word,
                                            const std::vector<std::string>& known);

}  // namespace anygpu
