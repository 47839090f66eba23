#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace anygpu {

using Json = nlohmann::ordered_json;

// Valid JSON that is safe to print, whatever bytes its strings hold.
std::string text_of(const Json& json);

}  // namespace anygpu
