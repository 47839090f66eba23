#include "distributed/communicator.h"

#include "support/hash.h"
#include "support/text.h"

namespace anygpu::distributed {

std::string dissenters(Communicator& team, const std::string& text) {
  const std::vector<std::string> hashes = team.gather(content_hash(text));
  std::vector<std::string> names;
  for (int member = 1; member < team.size(); ++member) {
    if (hashes[member] != hashes[0]) names.push_back(team.name_of(member));
  }
  return join(names, ", ");
}

bool any(Communicator& team, bool own) {
  float votes = own ? 1 : 0;
  team.sum({&votes, 1});
  return votes > 0;
}

}  // namespace anygpu::distributed
