#include "codegen/generators/padded_tile.h"

#include "support/integers.h"

namespace anygpu::codegen {

void PaddedTile::declare_memory(int64_t bytes, Code& code) {
  code.statement(code.dialect().local_array(kArray, DType::uint32, 4, ceil_div(bytes, 16), 0));
}

PaddedTile::PaddedTile(ProductOperand operand, DType dtype, const Layout& layout, Code& code)
    : operand_(std::move(operand)),
      layout_(layout),
      code_(code),
      view_{Space::local, operand_.name(), dtype, true, kArray},
      lines_(operand_.along_depth() ? layout.across : layout.depth),
      line_chunks_((operand_.along_depth() ? layout.depth : layout.across) / kChunkElements),
      pitch_((line_chunks_ + 1) * kChunkElements) {}

int64_t PaddedTile::end_byte() const {
  return layout_.first_byte + pitch_ * lines_ * size_of(view_.dtype);
}

int PaddedTile::passes() const {
  return static_cast<int>(ceil_div(lines_ * line_chunks_, layout_.items));
}

void PaddedTile::declare() {
  const Dialect& dialect = code_.dialect();
  code_.statement(
      dialect.local_view(view_, std::to_string(layout_.first_byte / size_of(view_.dtype))));
  code_.line("{} {}_next[{}];", dialect.storage_type(view_.dtype, kChunkElements), view_.name,
             passes());
}

Location PaddedTile::locate(const Index& line, const Index& element) {
  return code_.locate(view_, line * pitch_ + element);
}

// `action` gets the register, the line and the first element of each of a work-item's chunks.
template <typename Action>
void PaddedTile::for_each_chunk(Action action) {
  code_.loop("part", passes(), true, [&](const Index& pass) {
    const Index chunk = pass * layout_.items + Index::variable("item", layout_.items);
    Index line = chunk / line_chunks_;
    // Eight chunks are stored at a time. Short lines share no bank if they are four apart.
    if (line_chunks_ == 4) line = line / 8 * 8 + line % 2 * 4 + line / 2 % 4;
    action(fmt::format("{}_next[{}]", view_.name, code_.expression(pass)), line,
           chunk % line_chunks_ * kChunkElements);
  });
}

std::string PaddedTile::read_chunk(const Index& batch, const Index& across, const Index& depth) {
  const Dialect& dialect = code_.dialect();
  const int lanes = operand_.lanes(kChunkElements);
  const auto read = [&](int first) {
    return operand_.along_depth() ? operand_.read_packed(batch, across, depth + first, lanes)
                                  : operand_.read_packed(batch, across + first, depth, lanes);
  };
  Lanes words;
  for (int first = 0; first < kChunkElements; first += 2) {
    if (lanes > 1) {
      words.push_back(dialect.component(read(first / lanes * lanes), first % lanes / 2, lanes / 2));
      continue;
    }
    const std::string low = read(first);
    words.push_back(
        fmt::format("{} | {} << 16", low, dialect.convert(DType::uint32, read(first + 1))));
  }
  return dialect.vector(view_.dtype, kChunkElements, words);
}

void PaddedTile::fetch(const Index& batch, const Index& first_across, const Index& depth) {
  for_each_chunk([&](const std::string& staged, const Index& line, const Index& element) {
    code_.line("{} = {};", staged,
               operand_.along_depth() ? read_chunk(batch, first_across + line, depth + element)
                                      : read_chunk(batch, first_across + element, depth + line));
  });
}

void PaddedTile::store_staged() {
  for_each_chunk([&](const std::string& staged, const Index& line, const Index& element) {
    Bounds inside;
    add_bound(inside, line, lines_);
    code_.only_if(inside, [&] {
      code_.statement(
          code_.dialect().store(locate(line, element), view_.dtype, kChunkElements, staged));
    });
  });
}

std::string PaddedTile::load_matrix(ProductOperand::Side side, const Index& across,
                                    const Index& depth, bool transposes) {
  const bool along_depth = operand_.along_depth() != transposes;
  const Location first = along_depth ? locate(across, depth) : locate(depth, across);
  const bool is_left = side == ProductOperand::Side::left;
  return code_.snapshot(is_left ? "LeftMatrix" : "RightMatrix",
                        fmt::format("load_{}({}, {}, {:d})", is_left ? "left" : "right",
                                    code_.dialect().address(first), pitch_, along_depth));
}

}  // namespace anygpu::codegen
