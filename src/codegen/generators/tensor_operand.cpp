#include "codegen/generators/tensor_operand.h"

namespace anygpu::codegen {

SwizzledTile ring_of(ProductOperand::Side side, const ProductWork& work, const Tile& tile,
                     int64_t first_byte, Code& code, BodyWriter& writer) {
  return {{side, work, code, writer},
          {side == ProductOperand::Side::left ? tile.rows : tile.columns, tile.depth,
           static_cast<int>(size_of(storage_of(work.shape.precision))), tile.items(), first_byte},
          code};
}

// A fragment is four matrices, each of 8 rows or columns by one chunk of depth. The left operand's
// go across first, and the right one's along the depth.
std::string load_fragment(SwizzledTile& tile, ProductOperand::Side side, const Index& buffer,
                          const Index& across, const Index& depth, bool transposes, Code& code) {
  const Dialect& dialect = code.dialect();
  const bool is_left = side == ProductOperand::Side::left;
  const auto place = [&](const Index& matrix, const Index& more_across, const Index& deeper) {
    const Index first = across + (is_left ? matrix % 2 : matrix / 2) * 8 + more_across;
    const Index second =
        depth + (is_left ? matrix / 2 : matrix % 2) * tile.chunk_elements() + deeper;
    return transposes ? tile.locate(buffer, second, first) : tile.locate(buffer, first, second);
  };
  const Index lane = Index::variable("lane", kWarp);
  if (tile.loads_singly()) {
    Lanes elements;
    for (const Index& matrix : consecutive(0, 4)) {
      elements.push_back(dialect.load(place(matrix, lane / 4, lane % 4), DType::uint32, 1));
    }
    return dialect.vector(DType::uint32, 4, elements);
  }
  if (tile.operand().along_depth() != transposes) {
    return code.call("load_matrices", {dialect.address(place(lane / 8, lane % 8, 0))});
  }
  return code.call("load_transposed_matrices", {dialect.address(place(lane / 8, 0, lane % 8))});
}

TensorOperand::TensorOperand(ProductOperand::Side side, SwizzledTile& ring, const Tile& tile,
                             Code& code)
    : side_(side),
      ring_(ring),
      code_(code),
      warp_extent_(side == ProductOperand::Side::left ? tile.item_rows * 8
                                                      : tile.item_columns * 4) {}

void TensorOperand::declare() {
  code_.line("{} {}[2][{}];", code_.dialect().storage_type(DType::uint32, 4),
             ring_.operand().name(), warp_extent_ / 16);
}

std::string TensorOperand::fragment(int set, const Index& number) {
  if (ring_.chunk_elements() == 8) return registers(set, number);
  const Dialect& dialect = code_.dialect();
  const std::string words = registers(set, number);
  Lanes rounded(4);
  for (int i = 0; i < 4; ++i) {
    rounded[i] = code_.call("round_to_tf32", {dialect.component(words, i, 4)});
  }
  return code_.value(dialect.storage_type(DType::uint32, 4),
                     dialect.vector(DType::uint32, 4, rounded));
}

std::string TensorOperand::registers(int set, const Index& number) {
  return fmt::format("{}[{}][{}]", ring_.operand().name(), set, code_.expression(number));
}

void TensorOperand::load(int set, const Index& buffer, int step, const Index& warp) {
  code_.loop("part", warp_extent_ / 16, true, [&](const Index& part) {
    const std::string matrices =
        load_fragment(ring_, side_, buffer, warp * warp_extent_ + part * 16,
                      int64_t{step} * 2 * ring_.chunk_elements(), false, code_);
    code_.line("{} = {};", registers(set, part), matrices);
  });
}

}  // namespace anygpu::codegen
