#include "codegen/generators/operand.h"

#include <algorithm>

namespace anygpu::codegen {
namespace {

// How far apart in memory the first two elements along a variable are.
int64_t first_stride(const Body& body, const std::string& along) {
  const Index& index = body.instructions[body.results[0]].index;
  const Index distance = index.substitute({{along, 1}}) - index.substitute({{along, 0}});
  return distance != 0 ? std::abs(distance.constant()) : INT64_MAX;
}

}  // namespace

ProductOperand::ProductOperand(Side side, const ProductWork& work, Code& code, BodyWriter& writer)
    : name_(side == Side::left ? "left" : "right"),
      work_(work),
      body_(side == Side::left ? work.left : work.right),
      across_(side == Side::left ? variable::kRow : variable::kColumn),
      extent_(side == Side::left ? work.shape.rows : work.shape.columns),
      along_depth_(first_stride(body_, variable::kDepth) < first_stride(body_, across_)),
      code_(code),
      writer_(writer) {}

int ProductOperand::lanes(int limit) const {
  return along_depth_ ? vector_width(body_, variable::kDepth, work_.shape.depth, limit)
                      : vector_width(body_, across_, extent_, limit);
}

std::pair<Body, Index::Bindings> ProductOperand::confined(const Index& batch, Index across,
                                                          const Index& depth, int lanes) {
  const int64_t across_step = along_depth_ ? 1 : lanes;
  if (across.max() >= extent_) {
    const int64_t slots = extent_ / across_step;
    const std::string clamped =
        fmt::format("min({}, {})", code_.expression(across / across_step), slots - 1);
    across = code_.variable("within", clamped, slots) * across_step;
  }
  const int64_t depth_step = along_depth_ ? lanes : 1;
  Body body = body_;
  add_bound(body.instructions[body.results[0]].bounds, depth / depth_step,
            work_.shape.depth / depth_step);
  return {body, {{variable::kBatch, batch}, {across_, across}, {variable::kDepth, depth}}};
}

Lanes ProductOperand::read(const Index& batch, const Index& across, const Index& depth, int lanes) {
  const auto [body, bindings] = confined(batch, across, depth, lanes);
  return writer_.evaluate(body, bindings, along_depth_ ? variable::kDepth : across_, lanes)[0];
}

Source ProductOperand::locate(const Index& batch, const Index& across, const Index& depth,
                              int lanes) {
  const auto [body, bindings] = confined(batch, across, depth, lanes);
  const Instruction& load = body.instructions[body.results[0]];
  if (load.kind != Instruction::Kind::load) return {"0", "0"};
  return writer_.source_of(load, bindings);
}

void ProductOperand::read_block(const Block& block,
                                const std::function<Index(const Index&)>& place) {
  const int width = lanes(along_depth_ ? std::min(block.depth, 4) : block.adjacent);
  const int depth_step = along_depth_ ? width : 1;
  const int across_step = along_depth_ ? 1 : width;
  code_.line("{} {}[{}][{}];", code_.dialect().compute_type(sums_of(work_.shape.precision)), name_,
             block.depth, block.across);
  code_.loop("down", block.depth / depth_step, true, [&](const Index& down) {
    code_.loop("over", block.across / across_step, true, [&](const Index& over) {
      const Index depth = down * depth_step;
      const Index across = over * across_step;
      const Lanes values = read(block.batch, place(across), block.first_depth + depth, width);
      for (int lane = 0; lane < width; ++lane) {
        code_.line("{} = {};",
                   along_depth_ ? in_block(depth + lane, across) : in_block(depth, across + lane),
                   values[lane]);
      }
    });
  });
}

std::string ProductOperand::in_block(const Index& depth, const Index& across) {
  return fmt::format("{}[{}][{}]", name_, code_.expression(depth), code_.expression(across));
}

}  // namespace anygpu::codegen
