#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "caffe/run/inspection.h"
#include "cli/commands/commands.h"
#include "cli/flags/values.h"
#include "cli/output/console.h"
#include "cli/output/json_results.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

using caffe::LayerSummary;
using Row = std::array<std::string, 6>;

// "61,100,840".
std::string count_text(int64_t count) {
  if (count == caffe::kUnknown) return "?";
  std::string text = std::to_string(count);
  for (auto at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(text.begin() + at, ',');
  return text;
}

std::string shape_text(const std::optional<Shape>& shape) {
  if (!shape) return "?";
  std::vector<std::string> sizes;
  for (const int64_t size : *shape) {
    sizes.push_back(size == caffe::kUnknown ? "?" : std::to_string(size));
  }
  return sizes.empty() ? "scalar" : join(sizes, " x ");
}

// A row for each top.
void add_rows(const LayerSummary& layer, std::vector<Row>& rows) {
  const auto unless_zero = [](int64_t count) { return count == 0 ? "" : count_text(count); };
  rows.push_back({printable(layer.name), layer.type, "", "", unless_zero(layer.parameters),
                  unless_zero(layer.multiply_adds)});
  for (size_t top = 0; top < layer.tops.size(); ++top) {
    if (top > 0) rows.emplace_back();
    rows.back()[2] = printable(layer.tops[top].name);
    rows.back()[3] = shape_text(layer.tops[top].shape);
  }
}

std::string table_of(const caffe::NetSummary& net) {
  constexpr size_t kFirstCount = 4;
  std::vector<Row> rows = {{"layer", "type", "top", "shape", "parameters", "multiply-adds"}};
  for (const LayerSummary& layer : net.layers) add_rows(layer, rows);
  rows.push_back({"total", "", "", "", count_text(net.total(&LayerSummary::parameters)),
                  count_text(net.total(&LayerSummary::multiply_adds))});

  std::array<size_t, std::tuple_size_v<Row>> widths = {};
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const Row& row : rows) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += i < kFirstCount ? fmt::format("{:<{}}  ", row[i], widths[i])
                              : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

}  // namespace

void run_inspect(const InspectArguments& arguments) {
  const caffe::NetSummary net =
      caffe::inspect(arguments.model, phase_of(arguments.phase), parse_shapes(arguments.shapes));
  print_result(arguments.json ? inspection_json(net) : table_of(net));
  for (const std::string& note : net.notes) say("note: " + note);
  if (!net.notes.empty() && net.total(&LayerSummary::multiply_adds) == caffe::kUnknown) {
    say("Some shapes depend on that data. To give its shape, add --shape BLOB=N,C,H,W.");
  }
}

}  // namespace anygpu::cli
