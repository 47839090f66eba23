// What the fake driver poses as, and which faults it has. ../README.md lists the words.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace fake {

constexpr uint64_t kMebibyte = uint64_t{1} << 20U;

class Settings {
 public:
  // Takes "word,key=value,...". Later words replace earlier ones.
  Settings& add(const std::string& words);

  bool has(const std::string& key) const { return values_.contains(key); }
  std::string text(const std::string& key) const { return has(key) ? values_.at(key) : ""; }
  uint64_t number(const std::string& key) const { return std::stoull(text(key), nullptr, 0); }

  // Whether `key` is a limit, and `amount` is above it.
  bool exceeds(const std::string& key, uint64_t amount, uint64_t unit = 1) const {
    return has(key) && amount > number(key) * unit;
  }

 private:
  std::map<std::string, std::string> values_;
};

// The settings of each device that `words` ask for, in the order of listing.
std::vector<Settings> devices_for(const std::string& words);

// The same for this library's variable.
const std::vector<Settings>& device_settings();

// The platform and the faults are those of the last device.
inline const Settings& settings() {
  return device_settings().back();
}

// Adds a line to the journal, if there is one.
void note(const std::string& line);

}  // namespace fake
