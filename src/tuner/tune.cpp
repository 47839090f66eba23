#include "tuner/tune.h"

#include <algorithm>

#include "codegen/tiles.h"
#include "os/process.h"
#include "support/error.h"
#include "support/warning.h"
#include "tuner/tuning_cache.h"

namespace anygpu::tuner {
namespace {

constexpr size_t kTilesToTry = 5;
constexpr size_t kTilesWithOtherSplits = 2;
constexpr size_t kProductsBuiltTogether = 12;

// The tiles that the cost model ranks best, each with its best split.
std::vector<Tiling> best_ranked(const ProductShape& shape, std::vector<Tile> tiles,
                                const DeviceInfo& device) {
  std::vector<Tiling> ranked;
  while (ranked.size() < kTilesToTry && !tiles.empty()) {
    ranked.push_back(codegen::fastest_tiling(shape, tiles, device));
    std::erase_if(tiles, [name = to_string(ranked.back().tile)](const Tile& tile) {
      return to_string(tile) == name;
    });
  }
  return ranked;
}

// The default first. The cost model does not know which set suits a device, so each gets a try.
std::vector<Tiling> variants_of(const ProductShape& shape, const TuningCache& cache,
                                const DeviceInfo& device) {
  const std::vector<std::vector<Tile>> sets = cache.tiles_for(shape);
  const std::vector<Tiling> ranked = best_ranked(shape, sets[0], device);
  std::vector<Tiling> variants = {cache.default_tiling(shape)};
  const auto add = [&](const Tiling& tiling) {
    const auto is_same = [&](const Tiling& other) { return describe(other) == describe(tiling); };
    if (std::ranges::none_of(variants, is_same)) variants.push_back(tiling);
  };
  std::ranges::for_each(ranked, add);
  for (size_t i = 0; i < std::min(ranked.size(), kTilesWithOtherSplits); ++i) {
    const Tile& tile = ranked[i].tile;
    const std::vector<int64_t> splits = codegen::candidate_splits(shape, tile, device);
    const auto [same, more] = std::equal_range(splits.begin(), splits.end(), ranked[i].splits);
    if (same != splits.begin()) add({tile, *std::prev(same)});
    if (more != splits.end()) add({tile, *more});
  }
  for (const std::vector<Tile>& tiles : sets) add(codegen::fastest_tiling(shape, tiles, device));
  return variants;
}

}  // namespace

Mode mode() {
  const std::string word = os::environment("ANYGPU_TUNING").value_or("on");
  if (word == "on") return Mode::on;
  if (word == "off") return Mode::off;
  if (word == "measure") return Mode::measure;
  throw UsageError(fmt::format("ANYGPU_TUNING takes on, off or measure, not \"{}\"", word));
}

std::vector<Product> untuned(const DeviceInfo& device, std::vector<Product> products) {
  const TuningCache cache(device);
  std::erase_if(products,
                [&](const Product& product) { return cache.winner(product.shape).has_value(); });
  return products;
}

void tune(codegen::GpuDevice& device, const std::vector<Product>& products,
          const Progress& progress) {
  const TuningCache cache(device.info());
  if (!cache.can_keep()) {
    fail("there is no cache to keep the results in; set ANYGPU_CACHE_DIR to a writable folder");
  }
  for (std::span rest = products; !rest.empty();) {
    const std::span batch = rest.first(std::min(rest.size(), kProductsBuiltTogether));
    rest = rest.subspan(batch.size());
    std::vector<Experiment> experiments;
    for (const Product& product : batch) {
      experiments.push_back({product.alone, variants_of(product.shape, cache, device.info())});
    }
    precompile(device, experiments);
    for (size_t i = 0; i < batch.size(); ++i) {
      std::vector<Trial> trials;
      std::string failure;
      try {
        trials = run_trials(device, experiments[i]);
        cache.keep_winner(batch[i].shape, best_of(trials).tiling);
      } catch (const Error& error) {
        failure = error.what();
      }
      progress(batch[i], trials, failure);
    }
  }
}

void tune_graph(Device& device, const std::vector<Port>& ports, Precision precision) {
  auto* const gpu = dynamic_cast<codegen::GpuDevice*>(&device);
  if (gpu == nullptr) return;
  const auto plan = [&](const auto& dry) {
    dry->load(compile(ports, dry->target(), precision), {});
  };
  const std::vector<Product> products = untuned(device.info(), find_products(device.info(), plan));
  if (products.empty()) return;
  inform(fmt::format("Tuning {} new shape(s) of product", products.size()));
  tune(*gpu, products, [](const Product& product, const auto&, const std::string& failure) {
    if (!failure.empty())
      warn(fmt::format("{} is not tuned: {}", describe(product.shape), failure));
  });
}

}  // namespace anygpu::tuner
