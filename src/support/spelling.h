#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anygpu {

// The known word that `word` is most likely a misspelling of, if one is near enough. Case costs
// nothing.
std::optional<std::string> nearest_spelling(std::string_view word,
                                            const std::vector<std::string>& known);

}  // namespace anygpu
