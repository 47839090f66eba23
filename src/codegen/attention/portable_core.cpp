// The attention cores in plain multiply-adds.
#include <algorithm>

#include "codegen/attention/vector_core.h"
#include "codegen/generators/item_layout.h"
#include "codegen/generators/loader.h"
#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// Each work-item takes one row alone, and reads what it needs from global memory.
class RegisterCore final : public VectorCore {
 public:
  using VectorCore::VectorCore;

  Index row(int /*n*/) const override { return Index::variable("item", tile_.rows); }
  Index column(int n) const override { return n; }

  void multiply(const std::string& block, size_t which, const Index& /*step*/,
                const Rows& rows) override {
    ProductOperand own = over_features(setup_.own[which]);
    ProductOperand other = over_features(setup_.other[which]);
    code_.loop("slice", ceil_div(setup_.own[which].features, tile_.depth), false,
               [&](const Index& slice) {
                 own.read_block({setup_.own_rows.batch, slice * tile_.depth, tile_.depth, 1, 1},
                                DType::float32,
                                [&](const Index&) { return setup_.own_rows.first + row(0); });
                 other.read_block({rows.batch, slice * tile_.depth, tile_.depth, tile_.columns, 1},
                                  DType::float32, [&](const Index& n) { return rows.first + n; });
                 for (int line = 0; line < tile_.depth; ++line) {
                   add_line(block, own.in_block(line, 0), other, line, tile_.columns);
                 }
               });
  }

  void accumulate(const std::string& sums, const std::string& weights, size_t which,
                  const Index& /*step*/, const Rows& rows) override {
    ProductOperand other = over_rows(setup_.other[which]);
    const int width = sum_width(setup_.other[which]);
    for (int line = 0; line < tile_.columns; ++line) {
      code_.block("", [&] {
        other.read_block({rows.batch, rows.first + line, 1, width, kLanes}, DType::float32,
                         [&](const Index& n) { return setup_.first_feature + n; });
        add_line(sums, element(weights, 0, line), other, 0, width);
      });
    }
  }

  Lanes combine_rows(const Lanes& partial, const Combine& /*combine*/) override { return partial; }

 private:
  void add_line(const std::string& block, const std::string& factor, ProductOperand& operand,
                int line, int width) {
    code_.loop("n", width / kLanes, true, [&](const Index& vector) {
      const Lanes values = map_to_vector(consecutive(vector * kLanes, kLanes),
                                         [&](const Index& n) { return operand.in_block(line, n); });
      code_.statement(dialect_.multiply_add(
          DType::float32, kLanes, fmt::format("{}[0][{}]", block, code_.expression(vector)), factor,
          dialect_.vector(DType::float32, kLanes, values)));
    });
  }
};

// Streams both operands through local memory in slices, as a product does, so any head size fits.
// Only the weights stay there whole. All phases share one array, and each ends in a barrier.
class LocalTileCore final : public VectorCore {
 public:
  explicit LocalTileCore(const Setup& setup)
      : VectorCore(setup), scores_(tile_for(tile_.columns)), layout_(scores_, code_) {
    int64_t floats = int64_t{tile_.rows + kSkew} * tile_.row_items;
    for (size_t i = 0; i < setup_.other.size(); ++i) {
      const Tile sums = tile_for(sum_width(setup_.other[i]));
      floats = std::max(
          floats, weight_floats() + floats_of(over_rows(setup_.other[i]), sums.columns, sums));
      if (i == setup_.own.size()) break;
      floats =
          std::max(floats, floats_of(over_features(setup_.own[i]), tile_.rows, scores_) +
                               floats_of(over_features(setup_.other[i]), tile_.columns, scores_));
    }
    code_.statement(dialect_.local_array(kArray, DType::float32, kLanes, floats / kLanes, 0));
    code_.statement(dialect_.local_view(shared_, ""));
  }

  Index row(int n) const override { return layout_.row(n); }
  Index column(int n) const override { return layout_.column(n); }

  void multiply(const std::string& block, size_t which, const Index& /*step*/,
                const Rows& rows) override {
    ProductOperand own = over_features(setup_.own[which]);
    ProductOperand other = over_features(setup_.other[which]);
    TileLoader left(own, tile_.rows, scores_, code_);
    TileLoader right(other, tile_.columns, scores_, code_);
    code_.block("", [&] {
      left.declare_in(kArray, 0);
      right.declare_in(kArray, left.floats());
      const auto fetch = [&](const Index& slice) {
        left.fetch(setup_.own_rows.batch, setup_.own_rows.first, slice * tile_.depth);
        right.fetch(rows.batch, rows.first, slice * tile_.depth);
      };
      fetch(0);
      pipeline(ceil_div(setup_.own[which].features, tile_.depth), {&left, &right}, fetch,
               [&](const Index& /*depth*/, const Index& line) {
                 add_line(block, scores_, right, line,
                          [&](int n) { return left.load_vector(line, row(n), kLanes); });
               });
    });
  }

  void accumulate(const std::string& sums, const std::string& weights, size_t which,
                  const Index& /*step*/, const Rows& rows) override {
    ProductOperand other = over_rows(setup_.other[which]);
    const Tile tile = tile_for(sum_width(setup_.other[which]));
    TileLoader right(other, tile.columns, tile, code_);
    code_.block("", [&] {
      right.declare_in(kArray, weight_floats());
      const auto fetch = [&](const Index& slice) {
        right.fetch(rows.batch, setup_.first_feature, rows.first + slice * tile_.depth);
      };
      fetch(0);
      store_weights(weights);
      pipeline(tile_.columns / tile_.depth, {&right}, fetch,
               [&](const Index& depth, const Index& line) {
                 add_line(sums, tile, right, line, [&](int n) {
                   return dialect_.load(weight_at(row(n), depth), DType::float32, kLanes);
                 });
               });
    });
  }

  Lanes combine_rows(const Lanes& partial, const Combine& combine) override {
    const auto place = [&](const Index& item_column, int n) {
      return code_.locate(shared_, item_column * (tile_.rows + kSkew) + row(n));
    };
    for (int n = 0; n < tile_.item_rows; n += kLanes) {
      const Lanes values(partial.begin() + n, partial.begin() + n + kLanes);
      code_.statement(dialect_.store(place(layout_.item_column(), n), DType::float32, kLanes,
                                     dialect_.vector(DType::float32, kLanes, values)));
    }
    code_.barrier();
    Lanes results(partial.size());
    for (int item = 0; item < tile_.row_items; ++item) {
      for (int n = 0; n < tile_.item_rows; n += kLanes) {
        const std::string vector =
            code_.snapshot(vector_type(), dialect_.load(place(item, n), DType::float32, kLanes));
        for (int lane = 0; lane < kLanes; ++lane) {
          const std::string value = dialect_.component(vector, lane, kLanes);
          std::string& result = results[n + lane];
          result = item == 0 ? value : code_.value("float", combine(result, value));
        }
      }
    }
    code_.barrier();
    return results;
  }

 private:
  static constexpr const char* kArray = "slices";
  static constexpr int kSkew = 8;  // keeps the stores of neighbouring work-items in different banks

  Tile tile_for(int columns) const {
    return {tile_.rows, columns, tile_.depth, tile_.item_rows, columns / tile_.row_items};
  }

  int64_t floats_of(ProductOperand operand, int extent, const Tile& tile) const {
    return TileLoader(operand, extent, tile, code_).floats();
  }

  int64_t weight_floats() const {
    return int64_t{tile_.columns} * tile_.rows + int64_t{tile_.columns} / kLanes * kSkew;
  }

  Location weight_at(const Index& row, const Index& column) {
    return code_.locate(shared_, column * tile_.rows + column / kLanes * kSkew + row);
  }

  void store_weights(const std::string& weights) {
    for (int n = 0; n < scores_.item_columns; ++n) {
      for (int first = 0; first < tile_.item_rows; first += kLanes) {
        Lanes values;
        for (int lane = 0; lane < kLanes; ++lane)
          values.push_back(element(weights, first + lane, n));
        code_.statement(dialect_.store(weight_at(row(first), column(n)), DType::float32, kLanes,
                                       dialect_.vector(DType::float32, kLanes, values)));
      }
    }
  }

  // Double buffering. The first slice has been fetched. `add` gets each depth and its line.
  void pipeline(int64_t slices, const std::vector<TileLoader*>& loaders,
                const std::function<void(const Index&)>& fetch,
                const std::function<void(const Index&, const Index&)>& add) {
    const auto store = [&](const Index& buffer) {
      for (TileLoader* loader : loaders) loader->store_staged(buffer);
    };
    store(0);
    code_.barrier_and([&] {
      if (slices > 1) fetch(1);
    });
    code_.loop("slice", slices, false, [&](const Index& slice) {
      const Index buffer = code_.variable("stage", slice % 2);
      for (int line = 0; line < tile_.depth; ++line) {
        add(slice * tile_.depth + line, buffer * tile_.depth + line);
      }
      if (slices > 1) store(Index(1) - buffer);
      code_.barrier_and([&] {
        if (slices <= 2) return;
        code_.block(fmt::format("if (slice + 2 < {})", slices),
                    [&] { fetch(code_.variable("next", "slice + 2", slices)); });
      });
    });
  }

  // `left` loads the vector of factors that starts at the work-item's nth row.
  void add_line(const std::string& block, const Tile& tile, TileLoader& right, const Index& line,
                const std::function<std::string(int n)>& left) {
    Lanes columns;
    for (int n = 0; n < tile.item_columns; n += kLanes) {
      columns.push_back(code_.value(vector_type(), right.load_vector(line, column(n), kLanes)));
    }
    for (int n = 0; n < tile_.item_rows; ++n) {
      const std::string factors = code_.value(vector_type(), left(n / kLanes * kLanes));
      for (size_t vector = 0; vector < columns.size(); ++vector) {
        code_.statement(dialect_.multiply_add(
            DType::float32, kLanes, fmt::format("{}[{}][{}]", block, n, vector),
            dialect_.component(factors, n % kLanes, kLanes), columns[vector]));
      }
    }
  }

  Tile scores_;
  ItemLayout layout_;
  View shared_{Space::local, "shared_floats", DType::float32, true, kArray};
};

}  // namespace

std::unique_ptr<AttentionCore> make_portable_core(const AttentionCore::Setup& setup) {
  if (setup.tile.core == Core::registers) return std::make_unique<RegisterCore>(setup);
  return std::make_unique<LocalTileCore>(setup);
}

}  // namespace anygpu::codegen
