#include "settings.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <dlfcn.h>

namespace fake {
namespace {

// FAKE_OPENCL_SECOND for libsecond.so.1.
std::string own_variable() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&own_variable), &library);
  const std::string file = std::filesystem::path(library.dli_fname).filename();
  std::string name = "FAKE_OPENCL_";
  for (const char letter : file.substr(0, file.find('.')).substr(file.starts_with("lib") ? 3 : 0)) {
    name += std::isalnum(letter) != 0 ? static_cast<char>(std::toupper(letter)) : '_';
  }
  return name;
}

std::string own_words() {
  for (const std::string& name : {own_variable(), std::string("FAKE_OPENCL")}) {
    if (const char* words = std::getenv(name.c_str())) return words;
  }
  return "";
}

}  // namespace

Settings& Settings::add(const std::string& words) {
  std::istringstream stream(words);
  for (std::string word; std::getline(stream, word, ',');) {
    const size_t equals = word.find('=');
    values_[word.substr(0, equals)] = equals == std::string::npos ? "" : word.substr(equals + 1);
  }
  return *this;
}

const std::vector<Settings>& device_settings() {
  // Never destroyed, since the driver is asked during exit too.
  static const auto* const devices = new std::vector<Settings>(devices_for(own_words()));
  return *devices;
}

void note(const std::string& line) {
  if (!settings().has("journal")) return;
  std::ofstream(settings().text("journal"), std::ios::app) << line + '\n';
}

}  // namespace fake
