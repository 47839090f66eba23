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

ProductOperand::ProductOperand(std::string name, const Body& body, Dimension across,
                               Dimension depth, Code& code, BodyWriter& writer)
    : name_(std::move(name)),
      body_(body),
      across_(std::move(across)),
      depth_(std::move(depth)),
      along_depth_(first_stride(body_, depth_.variable) < first_stride(body_, across_.variable)),
      code_(code),
      writer_(writer) {}

ProductOperand::ProductOperand(Side side, const ProductWork& work, Code& code, BodyWriter& writer)
    : ProductOperand(side == Side::left ? "left" : "right",
                     side == Side::left ? work.left : work.right,
                     side == Side::left ? Dimension{variable::kRow, work.shape.rows}
                                        : Dimension{variable::kColumn, work.shape.columns},
                     {variable::kDepth, work.shape.depth}, code, writer) {}

int ProductOperand::lanes(int limit) const {
  const auto& [along, extent] = along_depth_ ? depth_ : across_;
  return code_.has_vectors() ? vector_width(body_, along, extent, limit) : 1;
}

std::pair<Index::Bindings, Bounds> ProductOperand::confined(const Index& batch, const Index& across,
                                                            const Index& depth, int lanes) {
  const int depth_step = along_depth_ ? lanes : 1;
  Bounds guards;
  code_.require(guards, depth / depth_step, name_ + " depth", depth_.extent / depth_step);
  const Index inside = code_.clamped(across, name_, across_.extent, along_depth_ ? 1 : lanes);
  return {{{variable::kBatch, batch}, {across_.variable, inside}, {depth_.variable, depth}},
          guards};
}

Lanes ProductOperand::read(const Index& batch, const Index& across, const Index& depth, int lanes) {
  const auto [bindings, guards] = confined(batch, across, depth, lanes);
  const std::string& along = (along_depth_ ? depth_ : across_).variable;
  return writer_.evaluate(body_, spread(bindings, along, lanes), {}, std::vector(lanes, guards))[0];
}

std::string ProductOperand::read_packed(const Index& batch, const Index& across, const Index& depth,
                                        int lanes) {
  const auto [bindings, guards] = confined(batch, across, depth, lanes);
  const Instruction& load = body_.instructions[body_.results[0]];
  if (load.kind != Instruction::Kind::load) return code_.dialect().vector(load.dtype, lanes, {"0"});
  return writer_.load_packed(load, bindings, guards, lanes);
}

Source ProductOperand::locate(const Index& batch, const Index& across, const Index& depth,
                              int lanes) {
  const auto [bindings, guards] = confined(batch, across, depth, lanes);
  const Instruction& load = body_.instructions[body_.results[0]];
  if (load.kind != Instruction::Kind::load) return {"0", "0"};
  return writer_.source_of(load, bindings, guards);
}

void ProductOperand::read_block(const Block& block, DType real,
                                const std::function<Index(const Index&)>& place) {
  const int width = lanes(along_depth_ ? std::min(block.depth, 4) : block.adjacent);
  const int depth_step = along_depth_ ? width : 1;
  const int across_step = along_depth_ ? 1 : width;
  code_.line("{} {}[{}][{}];", code_.dialect().compute_type(real), name_, block.depth,
             block.across);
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
