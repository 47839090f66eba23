#pragma once

#include "codegen/attention/core.h"

namespace anygpu::codegen {

// Maps a pass of attention to work-groups: which rows and features a group computes, and through
// which blocks of the other side it steps. It skips those above a causal diagonal, and those
// before and behind all that a mask shows.
class AttentionGrid {
 public:
  using Rows = AttentionCore::Rows;

  // Declares the group's coordinates.
  AttentionGrid(const AttentionWork& work, const AttentionTile& tile, Code& code,
                BodyWriter& writer);

  int64_t groups() const { return groups_; }
  int64_t most_steps() const { return most_steps_; }
  const Rows& own() const { return own_; }
  const Index& first_feature() const { return first_feature_; }

  // The rows of the other side in a step. The kernel's variable `steps` counts them.
  Rows other(const Index& step);

  // The batch of the queries, and the query and key of a score in a block. Those may lie beyond
  // the ends.
  struct Score {
    Index batch;
    Index query;
    Index key;
  };
  Score score_at(const Rows& other, const Index& row, const Index& column) const;

  // The conditions that a block has scores that must not count, and that one score must not. The
  // first is empty if no block has any.
  std::string is_edge(const Rows& other);
  std::string is_excluded(const Score& score);

 private:
  void count_steps(BodyWriter& writer);
  std::pair<std::string, std::string> visible_span(BodyWriter& writer);
  std::string other_length();

  const AttentionWork& work_;
  const AttentionTile& tile_;
  Code& code_;
  bool owns_keys_;
  int64_t other_length_;
  int64_t heads_per_key_;
  int64_t groups_;
  int64_t most_steps_;
  Rows own_;
  Index first_feature_;
};

}  // namespace anygpu::codegen
