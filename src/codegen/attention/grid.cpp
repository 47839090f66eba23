#include "codegen/attention/grid.h"

#include <algorithm>

#include "support/integers.h"

namespace anygpu::codegen {

AttentionGrid::AttentionGrid(const AttentionWork& work, const AttentionTile& tile, Code& code,
                             BodyWriter& writer)
    : work_(work),
      tile_(tile),
      code_(code),
      owns_keys_(work.pass() == AttentionPass::keys),
      other_length_(owns_keys_ ? work.shape.queries : work.shape.keys),
      heads_per_key_(work.shape.heads / work.shape.key_heads),
      most_steps_(ceil_div(other_length_, tile.columns) * (owns_keys_ ? heads_per_key_ : 1)) {
  const AttentionShape& shape = work.shape;
  const int64_t blocks = ceil_div(owns_keys_ ? shape.keys : shape.queries, tile.rows);
  const int64_t parts = ceil_div(std::max(shape.features, shape.value_features), tile.features);
  const Shape grid = {blocks, shape.batch * (owns_keys_ ? shape.key_heads : shape.heads), parts};
  groups_ = element_count(grid);
  const Coordinates at = code.group_coordinates({"turn", "own_batch", "feature_part"}, grid);
  // The blocks that have the most to do under a causal mask start first.
  const Index block =
      owns_keys_
          ? at[0]
          : code.variable("own_block",
                          code.size("last block", blocks - 1) + " - " + code.expression(at[0]),
                          blocks);
  own_ = {at[1], block * tile.rows};
  if (parts > 1) first_feature_ = at[2] * tile.features;
  count_steps(writer);
}

std::string AttentionGrid::other_length() {
  return code_.size("other length", other_length_);
}

std::pair<std::string, std::string> AttentionGrid::visible_span(BodyWriter& writer) {
  const AttentionShape& shape = work_.shape;
  const Index batch =
      code_.variable("span_batch",
                     code_.expression(own_.batch) + " / " +
                         code_.size("own heads", owns_keys_ ? shape.key_heads : shape.heads),
                     shape.batch);
  std::string first = other_length() + " - 1";
  std::string end = "0";
  // Unless it is aligned, the last row may lie in one more block.
  for (int64_t row = 0; row < tile_.rows - 1 + AttentionInputs::kSpanRows;
       row += AttentionInputs::kSpanRows) {
    const Index own = code_.clamped(own_.first + std::min<int64_t>(row, tile_.rows - 1), "span row",
                                    owns_keys_ ? shape.keys : shape.queries);
    const std::vector<Lanes> ends =
        writer.evaluate(work_.spans, {{{variable::kBatch, batch}, {variable::kRow, own}}}, {});
    first = code_.value("int", fmt::format("min({}, {})", first, ends[0][0]));
    end = code_.value("int", fmt::format("max({}, {})", end, ends[1][0]));
  }
  return {first, end};
}

void AttentionGrid::count_steps(BodyWriter& writer) {
  std::string first = "0";
  std::string end = other_length();
  if (work_.scoring.diagonal) {
    code_.constant("int", "diagonal", code_.size("diagonal", *work_.scoring.diagonal));
    const std::string own = code_.expression(own_.first);
    if (owns_keys_) {
      first = fmt::format("clamp({} - diagonal, 0, {} - 1) / {}", own, end, tile_.columns);
    } else {
      end = fmt::format("clamp({} + {} + diagonal, 0, {})", own, tile_.rows, end);
    }
  }
  if (!work_.spans.empty()) {
    const auto [first_shown, end_of_shown] = visible_span(writer);
    first = code_.value("int", fmt::format("max({}, {} / {})", first, first_shown, tile_.columns));
    end = fmt::format("max(min({}, {}), {} * {} + 1)", end, end_of_shown, first, tile_.columns);
  }
  code_.constant("int", "first_block", first);
  code_.line("const int blocks = ({} + {}) / {} - first_block;", end, tile_.columns - 1,
             tile_.columns);
  code_.line("const int steps = blocks * {};", owns_keys_ ? heads_per_key_ : 1);
}

// A step beyond the last repeats it, so that a prefetch stays in bounds.
AttentionGrid::Rows AttentionGrid::other(const Index& step) {
  const auto named = [&](const std::string& text, int64_t extent) {
    return Index::variable(code_.value("int", text),
                           std::max<int64_t>(extent, code_.is_generic() ? 2 : 1));
  };
  const int64_t blocks = ceil_div(other_length_, tile_.columns);
  const std::string number =
      code_.value("int", fmt::format("clamp(steps - 1, 0, {})", code_.expression(step)));
  if (!owns_keys_ || heads_per_key_ == 1)
    return {own_.batch / heads_per_key_, named("first_block + " + number, blocks) * tile_.columns};
  return {own_.batch * heads_per_key_ + named(number + " / blocks", heads_per_key_),
          named("first_block + " + number + " % blocks", blocks) * tile_.columns};
}

AttentionGrid::Score AttentionGrid::score_at(const Rows& other, const Index& row,
                                             const Index& column) const {
  if (owns_keys_) return {other.batch, other.first + column, own_.first + row};
  return {own_.batch, own_.first + row, other.first + column};
}

std::string AttentionGrid::is_edge(const Rows& other) {
  const int last_row = tile_.rows - 1;
  const int last_column = tile_.columns - 1;
  Lanes tests;
  if (code_.is_generic() || other_length_ % tile_.columns != 0) {
    tests.push_back(code_.expression(other.first + last_column) + " >= " + other_length());
  }
  if (work_.scoring.diagonal) {
    const Score corner = score_at(other, owns_keys_ ? last_row : 0, owns_keys_ ? 0 : last_column);
    tests.push_back(code_.expression(corner.key - corner.query) + " > diagonal");
  }
  return tests.empty() ? "" : code_.dialect().any_of(tests);
}

std::string AttentionGrid::is_excluded(const Score& score) {
  Lanes tests;
  if (code_.is_generic() || other_length_ % tile_.columns != 0) {
    tests.push_back(code_.expression(owns_keys_ ? score.query : score.key) +
                    " >= " + other_length());
  }
  if (work_.scoring.diagonal)
    tests.push_back(code_.expression(score.key - score.query) + " > diagonal");
  return tests.empty() ? "" : code_.dialect().any_of(tests);
}

}  // namespace anygpu::codegen
