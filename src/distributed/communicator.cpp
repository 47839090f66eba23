#include "distributed/communicator.h"

#include "support/hash.h"
#include "support/text.h"

namespace anygpu::distributed {

std::string mismatched_ranks(Communicator& comm, const std::string& text) {
  const std::vector<std::string> hashes = comm.all_gather(content_hash(text));
  std::vector<std::string> names;
  for (int rank = 1; rank < comm.size(); ++rank) {
    if (hashes[rank] != hashes[0]) names.push_back(comm.name_of(rank));
  }
  return join(names, ", ");
}

bool any(Communicator& comm, bool own) {
  float votes = own ? 1 : 0;
  comm.all_reduce({&votes, 1});
  return votes > 0;
}

}  // namespace anygpu::distributed
