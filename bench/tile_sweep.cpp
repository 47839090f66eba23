// Times every tile and split on a set of products. The cost model in src/codegen/tiles.cpp
// is fitted to its output.
#include <optional>

#include <CLI/CLI.hpp>

#include "backends/built_in.h"
#include "bench/harness.h"
#include "codegen/tiles.h"
#include "compiler/fusion/products.h"
#include "ops/arrays.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::bench {
namespace {

using codegen::Tile;
using codegen::Tiling;

struct Options {
  std::string device = "auto";
  std::string precision = "fp32";
  std::vector<std::string> problems;
  std::vector<std::string> tiles;
  int shard = 0;
  int shards = 1;
  bool build_only = false;
};

// The whole numbers in a text such as "128x64x8/8x4".
Shape numbers_in(std::string text, size_t count) {
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c < '0' || c > '9'; }, ',');
  Shape numbers;
  for (const std::string& part : split(text, ',')) numbers.push_back(std::stoi(part));
  if (numbers.size() != count) fail("expected {} numbers in \"{}\"", count, text);
  return numbers;
}

// Takes "128x64x8/8x4" or "128x64x64/8x8/matrix".
Tile parse_tile(const std::string& text) {
  const Shape numbers = numbers_in(text, 5);
  const std::vector<int> n(numbers.begin(), numbers.end());
  const auto core = text.ends_with("/matrix") ? codegen::Core::matrix : codegen::Core::pipelined;
  return {n[0], n[1], n[2], n[3], n[4], 4, core};
}

struct Problem {
  Shape first;
  Shape second;
  std::function<Value(const Value&, const Value&)> product;
};

Problem parse_problem(const std::string& text) {
  const std::string kind = text.substr(0, text.find(':'));
  if (kind == "nn" || kind == "nt" || kind == "tn") {
    const Shape n = numbers_in(text, 3);
    return {kind[0] == 't' ? Shape{n[2], n[0]} : Shape{n[0], n[2]},
            kind[1] == 't' ? Shape{n[1], n[2]} : Shape{n[2], n[1]},
            [=](const Value& a, const Value& b) {
              return matmul(kind[0] == 't' ? matrix_transpose(a) : a,
                            kind[1] == 't' ? matrix_transpose(b) : b);
            }};
  }
  const Shape n = numbers_in(text, 7);
  const std::vector<Window> windows(2, {n[4], n[5], n[6], n[6]});
  const Shape images = {n[0], n[1], n[1], n[2]};
  const Shape filters = {n[4], n[4], n[2], n[3]};
  const Shape outputs = {n[0], windows[0].positions(n[1]), windows[0].positions(n[1]), n[3]};
  if (kind == "forward") {
    return {images, filters,
            [=](const Value& x, const Value& w) { return convolution(x, w, windows); }};
  }
  if (kind == "input") {
    return {outputs, filters, [=](const Value& dy, const Value& w) {
              return convolution_input_gradient(dy, w, images, windows);
            }};
  }
  if (kind != "filter") fail("unknown kind of problem \"{}\"; see --help", kind);
  return {images, outputs, [=](const Value& x, const Value& dy) {
            return convolution_filter_gradient(x, dy, windows);
          }};
}

class Sweep {
 public:
  Sweep(const Options& options, const DeviceInfo& device)
      : options_(options),
        precision_(parse_precision("--precision", options.precision)),
        target_(device),
        device_(gpu_backend_of(device.id)->open_gpu(device, [this](const ProductShape& shape) {
          return trial_.value_or(target_.tiling(shape));
        })) {
    for (const std::string& text : options.tiles) tiles_.push_back(parse_tile(text));
    if (tiles_.empty()) tiles_ = target_.tiles(precision_);
  }

  void measure(const std::string& name) {
    const Problem problem = parse_problem(name);
    const DType dtype = storage_of(precision_);
    const Tensor a = random_tensor(device_, problem.first, 1, dtype);
    const Tensor b = random_tensor(device_, problem.second, 2, dtype);
    const Value sums = problem.product(a.value(), b.value());
    const Value product = cast(sums, dtype);
    ProductShape shape = product_shape(sums);
    shape.precision = precision_;
    Arena arena(device_);
    const Tensor expected = arena.allocate("expected", product.type());
    const Tensor result = arena.allocate("result", product.type());
    const Tensor error = arena.allocate("error", {});
    const Value right = cast(expected.value(), DType::float32);
    const Value difference =
        total(abs(cast(result.value(), DType::float32) - right)) / total(abs(right));
    BoundGraph compare(device_, {{error, difference}, {result, zeros_like(product)}}, {expected});
    trial_.reset();
    // An internal graph keeps its own tiling, however often other shapes have come before.
    const auto program_for = [&](const Tensor& to) {
      return BoundGraph(device_, {{to, product}}, {a, b}, {}, precision_, nullptr,
                        Author::internal);
    };
    program_for(expected).run();

    for (const Tile& tile : tiles_) {
      for (const int64_t splits : codegen::candidate_splits(shape, tile, device_->info())) {
        if (trials_++ % options_.shards != options_.shard) continue;
        trial_ = {tile, splits};
        BoundGraph program = program_for(result);
        if (options_.build_only) continue;
        const std::vector<LaunchTime> times = program.profile();
        program.run();
        compare.run();
        print(name, shape, times, error.read()[0]);
      }
    }
  }

 private:
  void print(const std::string& name, const ProductShape& shape,
             const std::vector<LaunchTime>& times, float error) const {
    const Tiling trial = trial_.value_or(Tiling{});
    double product = 0;
    double rest = 0;
    for (const LaunchTime& time : times)
      (time.cost.products.empty() ? rest : product) += time.seconds;
    fmt::print("{} {} {} {} {} {} {} {:.1f} {:.1f} {:.1e}\n", name, shape.batch, shape.rows,
               shape.columns, shape.depth, to_string(trial.tile), trial.splits, product * 1e6,
               rest * 1e6, error);
  }

  const Options& options_;
  Precision precision_;
  codegen::GpuTarget target_;
  std::optional<Tiling> trial_;
  std::shared_ptr<Device> device_;
  std::vector<Tile> tiles_;
  int trials_ = 0;
};

int run(int argc, char** argv) {
  Options options;
  CLI::App app(
      "Prints: problem, batch, rows, columns, depth, tile, splits, microseconds of the product and "
      "of its other kernels, and the relative difference from the default tiling's result");
  app.add_option("problems", options.problems,
                 "nn|nt|tn:ROWS,COLUMNS,DEPTH or "
                 "forward|input|filter:BATCH,SIZE,CHANNELS,FILTERS,KERNEL,STRIDE,PAD")
      ->required();
  app.add_option("--device", options.device);
  app.add_option("--precision", options.precision);
  app.add_option("--tiles", options.tiles, "Such as 128x64x8/8x4; default: the shipped ones")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_flag("--build-only", options.build_only, "Only fill the kernel cache");
  app.add_option("--shard", options.shard, "This process's share of the trials");
  app.add_option("--shards", options.shards)->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  Sweep sweep(options, open_device(find_device(options.device))->info());
  for (const std::string& problem : options.problems) sweep.measure(problem);
  return 0;
}

}  // namespace
}  // namespace anygpu::bench

int main(int argc, char** argv) {
  return anygpu::bench::report_errors([&] { return anygpu::bench::run(argc, argv); });
}
