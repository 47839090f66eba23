// The replicas of one model, as one of them sees the others.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace anygpu::distributed {

// What a member gets for waiting on one that has failed.
class Abandoned : public Error {
 public:
  Abandoned() : Error("another replica has failed") {}
};

// All members make the same calls in the same order, each from one thread at a time. A call waits
// for the others. Member 0 leads.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int index() const = 0;
  virtual int size() const = 0;
  virtual std::string name_of(int member) const = 0;

  // Every member gets the same bits.
  virtual void sum(std::span<float> values) = 0;
  virtual void copy_from_leader(std::span<std::byte> bytes) = 0;

  // The texts of all, by member.
  virtual std::vector<std::string> gather(const std::string& text) = 0;

  // Ends the waiting for good. Any thread may call it.
  virtual void abandon() = 0;

  // Waits until all have come this far.
  void meet() { sum({}); }

  bool leads() const { return index() == 0; }
};

// The names of the members whose text is not the leader's, between commas.
std::string dissenters(Communicator& team, const std::string& text);

// Whether any member says so.
bool any(Communicator& team, bool own);

template <typename Plain>
Plain leaders(Communicator& team, Plain own) {
  team.copy_from_leader(std::as_writable_bytes(std::span(&own, 1)));
  return own;
}

}  // namespace anygpu::distributed
