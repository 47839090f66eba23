// Collective operations between the replicas of one model, after MPI's communicators.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "support/error.h"

namespace anygpu::distributed {

// Thrown to a rank that waits for another one that has failed.
class Aborted : public Error {
 public:
  Aborted() : Error("another replica has failed") {}
};

// All ranks make the same calls in the same order, each from one thread at a time. A call blocks
// until the others have made it. Rank 0 is the root.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual std::string name_of(int rank) const = 0;

  // Sums in place. Every rank gets the same bits.
  virtual void all_reduce(std::span<float> values) = 0;
  virtual void broadcast(std::span<std::byte> bytes) = 0;

  // Returns every rank's text, in the order of the ranks.
  virtual std::vector<std::string> all_gather(const std::string& text) = 0;

  // Makes waiting calls, and all later ones, throw Aborted. Any thread may call it.
  virtual void abort() = 0;

  // Waits until all ranks have called it.
  void barrier() { all_reduce({}); }

  bool is_root() const { return rank() == 0; }
};

// The names of the ranks whose text differs from the root's, separated by commas.
std::string mismatched_ranks(Communicator& comm, const std::string& text);

// Whether `own` is true on any rank.
bool any(Communicator& comm, bool own);

template <typename Plain>
Plain broadcast_value(Communicator& comm, Plain own) {
  comm.broadcast(std::as_writable_bytes(std::span(&own, 1)));
  return own;
}

}  // namespace anygpu::distributed
