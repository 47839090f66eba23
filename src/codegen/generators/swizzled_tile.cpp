#include "codegen/generators/swizzled_tile.h"

#include <algorithm>

#include "support/integers.h"

namespace anygpu::codegen {
namespace {

// Local memory serves this many chunks at once, if they lie in different banks.
constexpr int kBankChunks = 8;

}  // namespace

// A warpgroup's instructions take the swizzle from the address, so the pattern must start at 0.
void SwizzledTile::declare_memory(int64_t bytes, Code& code) {
  code.statement(code.dialect().local_array(memory().array, DType::uint32, 4, bytes / kChunkBytes,
                                            kBankChunks * kPanelBytes));
  code.statement(code.dialect().local_view(memory(), ""));
}

SwizzledTile::SwizzledTile(ProductOperand operand, const Layout& layout, Code& code)
    : operand_(std::move(operand)),
      layout_(layout),
      code_(code),
      chunk_elements_(kChunkBytes / layout.element_bytes),
      lines_(operand_.along_depth() ? layout.across : layout.depth),
      line_elements_(operand_.along_depth() ? layout.depth : layout.across) {}

Location SwizzledTile::locate(const Index& buffer, const Index& across, const Index& depth) {
  return operand_.along_depth() ? in_line(buffer, across, depth) : in_line(buffer, depth, across);
}

// The chunks of each line are swizzled, so that the chunks which a warp reads together lie in
// different banks.
Location SwizzledTile::in_line(const Index& buffer, const Index& line, const Index& element) {
  const int period = std::min(lowest_bit(line_elements_ / chunk_elements_), kBankChunks);
  const Index chunk = element / chunk_elements_;
  const Index key = loads_singly() ? line % 4 * 2 : line / (kBankChunks / period) % period;
  Index mixed = chunk % period;
  if (key != 0) {
    const std::string text =
        fmt::format("({}) ^ ({})", code_.expression(mixed), code_.expression(key));
    mixed = Index::variable(code_.value("int", text), period);
  }
  const Index place = ((chunk / period * lines_ + line) * period + mixed) * kChunkBytes +
                      element % chunk_elements_ * layout_.element_bytes;
  return code_.locate(memory(), buffer * bytes() + place + layout_.first_byte);
}

void SwizzledTile::fetch(const Index& buffer, const Index& batch, const Index& first_across,
                         const Index& depth, const std::string& wanted) {
  const int lanes = operand_.lanes(chunk_elements_);
  const int line_vectors = line_elements_ / lanes;
  // A work-item copies from few depths, because a convolution needs divisions for each depth.
  int along = std::min(lowest_bit(line_vectors), lowest_bit(layout_.items));
  if (!operand_.along_depth()) {
    along =
        std::min(along, std::max(kBankChunks * chunk_elements_ / lanes, layout_.items / lines_));
  }
  const int down = layout_.items / along;
  const Index item = Index::variable("item", layout_.items);
  // Narrow copies are many, and would take too many registers if unrolled.
  const bool unrolled = lines_ * line_vectors <= 16 * layout_.items;
  code_.loop("down", ceil_div(lines_, down), unrolled, [&](const Index& pass) {
    const Index line = pass * down + item / along;
    Bounds inside;
    add_bound(inside, line, lines_);
    code_.only_if(inside, [&] {
      code_.loop("over", line_vectors / along, true, [&](const Index& over) {
        const Index element = (over * along + item % along) * lanes;
        const Source source =
            operand_.along_depth()
                ? operand_.locate(batch, first_across + line, depth + element, lanes)
                : operand_.locate(batch, first_across + element, depth + line, lanes);
        code_.line("{};",
                   code_.call(fmt::format("copy_{}_bytes", lanes * layout_.element_bytes),
                              {code_.dialect().address(in_line(buffer, line, element)),
                               source.address, fmt::format("({}) & {}", wanted, source.exists)}));
      });
    });
  });
}

}  // namespace anygpu::codegen
