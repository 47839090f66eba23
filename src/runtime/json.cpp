#include "runtime/json.h"

#include <fmt/core.h>

#include "support/printable.h"

namespace anygpu {
namespace {

// Drivers and model files do not promise that their names are UTF-8, and JSON holds nothing else.
std::string in_utf8(std::string_view name) {
  return replace_unprintable(name, [](const Unprintable& character) {
    return character.code ? std::string(character.bytes) : printable(character.bytes);
  });
}

Json with_names_in_utf8(const Json& json) {
  if (json.is_string()) return in_utf8(json.get_ref<const std::string&>());
  if (!json.is_structured()) return json;
  Json result(json.type());
  for (const auto& item : json.items()) {
    Json& place = json.is_array() ? result.emplace_back() : result[in_utf8(item.key())];
    place = with_names_in_utf8(item.value());
  }
  return result;
}

}  // namespace

// The library escapes only the control characters below U+0020.
std::string text_of(const Json& json) {
  return replace_unprintable(with_names_in_utf8(json).dump(2), [](const Unprintable& character) {
    const auto code = static_cast<uint32_t>(character.code.value());
    return code == '\n' ? "\n" : fmt::format("\\u{:04x}", code);
  });
}

}  // namespace anygpu
