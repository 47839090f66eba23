// Each work-item transforms one tile in its registers.
#include "codegen/body_writer.h"
#include "codegen/generators/generators.h"
#include "support/integers.h"
#include "support/text.h"

namespace anygpu::codegen {
namespace {

// A term of a direct sum takes two loads, which makes it as slow as this many multiply-adds.
constexpr int64_t kWorkPerDirectTerm = 4;

// The transpose of matrix times tile. Done twice, that transforms both axes.
Lanes transform_columns(const op::TileTransform::Matrix& matrix, const Lanes& tile, Code& code) {
  const size_t columns = tile.size() / matrix[0].size();
  Lanes results;
  for (size_t column = 0; column < columns; ++column) {
    for (const std::vector<double>& factors : matrix) {
      Lanes terms;
      for (size_t row = 0; row < factors.size(); ++row) {
        const std::string& element = tile[row * columns + column];
        if (factors[row] == 1) {
          terms.insert(terms.begin(), element);
        } else if (factors[row] != 0) {
          terms.push_back(code.dialect().literal(factors[row], DType::float32) + " * " + element);
        }
      }
      results.push_back(code.value("float", join(terms, " + ")));
    }
  }
  return results;
}

// The transforms spread an infinity or a NaN over its whole tile, so such a tile is summed
// directly. A sum stops at its first NaN, or a net that has diverged would become very slow.
Lanes summed_directly_unless_finite(const TransformWork& work, const Lanes& values,
                                    BodyWriter& writer, Code& code) {
  Lanes results;
  for (const std::string& value : values) {
    results.push_back(fmt::format("result{}", results.size()));
    code.line("float {} = {};", results.back(), value);
  }
  const std::string total = code.value("float", join(values, " + "));
  code.block(fmt::format("if ({0} - {0} != 0)", total), [&] {
    code.loop("pixel", std::ssize(results), false, [&](const Index& pixel) {
      code.line("float sum = 0;");
      code.unroll(1);
      const std::string terms = code.size("terms", work.terms);
      code.block(fmt::format("for (int r = 0; r < {} && sum == sum; ++r)", terms), [&] {
        const auto factors = writer.evaluate(work.factors, {{{variable::kRow, pixel}}}, {});
        code.line("sum += {} * {};", factors[0][0], factors[1][0]);
      });
      for (size_t i = 0; i < results.size(); ++i) {
        code.line("{0} = pixel == {1} ? sum : {0};", results[i], i);
      }
    });
  });
  return results;
}

}  // namespace

KernelCode generate_transform(const Kernel& kernel, const GpuTarget& target, Code& code) {
  const auto& work = std::get<TransformWork>(kernel.work);
  const int group_size = std::min(target.group_size(), 128);
  BodyWriter writer(kernel, code);
  code.line("const int tile = group * {} + item;", group_size);
  code.block("if (tile < count)", [&] {
    Lanes values;
    for (const Lanes& element : writer.evaluate(work.elements, {Index::Bindings()}, {})) {
      values.push_back(element[0]);
    }
    for (int axis = 0; axis < 2; ++axis) values = transform_columns(work.matrix, values, code);
    if (work.terms > 0) values = summed_directly_unless_finite(work, values, writer, code);
    const auto bound = [&](const auto& each) { return code.bind(each, {}); };
    writer.write_epilogue(map_to_vector(work.positions, bound), {values},
                          map_to_vector(work.bounds, bound));
  });
  const size_t instructions = work.elements.instructions.size() +
                              work.positions.size() * kernel.epilogue.instructions.size();
  const int64_t work_per_item = kWorkPerInstruction * static_cast<int64_t>(instructions) +
                                kWorkPerDirectTerm * work.terms * std::ssize(work.positions);
  return {.text = code.text(),
          .groups = ceil_div(work.tiles, group_size),
          .group_size = group_size,
          .count = work.tiles,
          .work_per_group = work_per_item * group_size};
}

}  // namespace anygpu::codegen
