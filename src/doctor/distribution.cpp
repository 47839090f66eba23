#include "doctor/distribution.h"

#include <map>

#include "os/library.h"
#include "os/system_files.h"
#include "support/text.h"

namespace anygpu::doctor {
namespace {

std::map<std::string, std::string> release_fields() {
  std::string text = os::text_or_nothing(os::system_path("/etc/os-release"));
  if (text.empty()) text = os::text_or_nothing(os::system_path("/usr/lib/os-release"));
  std::erase_if(text, [](char letter) { return letter == '"' || letter == '\''; });
  std::map<std::string, std::string> fields;
  for (const std::string& line : split(text, '\n')) {
    const size_t sign = line.find('=');
    if (sign != std::string::npos) fields[line.substr(0, sign)] = line.substr(sign + 1);
  }
  return fields;
}

Family family_of(const std::string& ids) {
  for (const std::string& id : split(ids, ' ')) {
    if (id == "ubuntu") return Family::ubuntu;
    if (id == "debian") return Family::debian;
    if (id == "fedora") return Family::fedora;
    if (id == "arch") return Family::arch;
    if (id == "rhel") break;  // like Fedora, but without its OpenCL packages
  }
  return Family::other;
}

}  // namespace

Distribution this_distribution() {
  if (os::system_version().starts_with("Windows")) return {{}, Family::windows, {}};
  std::map<std::string, std::string> fields = release_fields();
  Distribution distribution{
      fields["PRETTY_NAME"], family_of(fields["ID"] + " " + fields["ID_LIKE"]), {}};
  for (const char* key : {"VERSION_CODENAME", "DEBIAN_CODENAME", "UBUNTU_CODENAME"}) {
    if (!fields[key].empty()) distribution.codename = fields[key];
  }
  return distribution;
}

}  // namespace anygpu::doctor
