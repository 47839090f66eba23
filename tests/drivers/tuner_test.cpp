// The parts of the tuner. test_tune.py has the command and the first use.
#include "codegen/tiles.h"
#include "drivers/rig.h"
#include "tuner/calibration.h"
#include "tuner/tune.h"

namespace anygpu::testing {
namespace {

using codegen::Core;
using codegen::Tile;
using codegen::Tiling;

constexpr Tile kStaged = {32, 32, 8, 4, 4};
constexpr Tile kInRegisters = {32, 32, 4, 4, 4, 4, Core::registers};
constexpr Tile kInLargeGroups = {64, 64, 4, 4, 4, 4, Core::registers};
constexpr ProductShape kShape = {1, 40, 24, 4000};
constexpr std::chrono::hours kNoHurry{1};

codegen::GpuDevice& gpu_of(const Rig& rig) {
  return dynamic_cast<codegen::GpuDevice&>(*rig.device());
}

// What is wrong with each tiling. The first is the default.
std::vector<std::string> problems_of(const Rig& rig, const std::vector<Tiling>& tilings,
                                     Precision precision = Precision::fp32) {
  const DType dtype = storage_of(precision);
  const Value product(op::Product{.precision = precision},
                      {input("a", {{40, 70}, dtype}), input("b", {{70, 24}, dtype})}, {{40, 24}});
  std::vector<std::string> problems;
  for (const tuner::Trial& trial : tuner::run_trials(gpu_of(rig), {product, tilings})) {
    problems.push_back(trial.problem);
  }
  return problems;
}

TEST(Trials, RightVariantsAgreeExactly) {
  with_driver("", [](Rig& rig) {
    for (const Precision precision : {Precision::fp32, Precision::fp16, Precision::bf16}) {
      EXPECT_EQ(problems_of(rig, {{kInRegisters}, {kStaged, 3}}, precision),
                std::vector<std::string>(2));
    }
  });
}

TEST(Trials, SaysWhyAVariantIsUnusable) {
  for (const auto& [fault, reason] : {std::pair{"skip=barrier", "gives nan where the default"},
                                      {"refuse=barrier", "clBuildProgram"},
                                      {"refuse=barrier,refuse_at=launch", "clEnqueueNDRange"},
                                      {"barrier_group=32", "64 work-items"}}) {
    with_driver(fault, [wanted = reason](Rig& rig) {
      const auto problems = problems_of(rig, {{kInRegisters}, {kStaged}, {kInLargeGroups}});
      EXPECT_TRUE(has_all(problems.at(1), {wanted}));
      EXPECT_EQ(problems.at(2), "");
      EXPECT_EQ(warnings(), std::vector<std::string>());
    });
  }
}

TEST(Trials, TheBestIsRightAndClearlyFaster) {
  const auto best = [](const std::vector<tuner::Trial>& trials) {
    return &tuner::best_of(trials) - trials.data();
  };
  EXPECT_EQ(best({{{}, 1}, {{}, 0.99}}), 0);
  EXPECT_EQ(best({{{}, 1}, {{}, 0.8}, {{}, 0.1, "wrong"}, {{}, 0.79}, {{}, 0.9}}), 3);
}

TEST(Tuner, FindsEachShapeOnceAndKeepsItsViews) {
  with_driver("", [](Rig& rig) {
    const auto products = tuner::find_products(rig.device()->info(), [](const auto& dry_device) {
      Rig(dry_device).load([](const Draw& draw) {
        const auto deep = [&] {
          return matmul(transpose(draw({4000, 40}), {1, 0}), exp(draw({4000, 24})));
        };
        return Values{matmul(draw({2, 3}), draw({3, 4})), deep(), deep()};
      });
    });
    ASSERT_EQ(products.size(), 2);
    EXPECT_EQ(products[0].shape, kShape);
    EXPECT_EQ(products[0].count, 2);
    EXPECT_EQ(products[0].alone.shape(), Shape({40, 24}));
    EXPECT_TRUE(products[0].alone.input(0).is<op::Transpose>());
    EXPECT_TRUE(products[0].alone.input(1).is<op::Input>());
    EXPECT_EQ(journal("launch"), std::vector<std::string>());
  });
}

TEST(TuningCache, AWinnerServesOnlyItsShapeDeviceAndDriver) {
  with_driver("", [](Rig& rig) {
    DeviceInfo device = rig.device()->info();
    const Tiling tiling{kInRegisters,
                        codegen::candidate_splits(kShape, kInRegisters, device).back()};
    tuner::TuningCache(device).keep_winner(kShape, tiling);
    EXPECT_EQ(tuner::describe(tuner::TuningCache(device).winner(kShape).value()),
              tuner::describe(tiling));
    EXPECT_FALSE(tuner::TuningCache(device).winner({1, 40, 24, 4000, Precision::bf16}));
    device.driver += " and a patch";
    EXPECT_FALSE(tuner::TuningCache(device).winner(kShape));
  });
}

TEST(TuningCache, WhatThisReleaseDoesNotOfferIsIgnored) {
  with_driver("", [](Rig& rig) {
    tuner::TuningCache cache(rig.device()->info());
    for (const Tiling& tiling : {Tiling{{24, 40, 8, 4, 4}}, Tiling{kInRegisters, 999}}) {
      cache.keep_winner(kShape, tiling);
      EXPECT_FALSE(cache.winner(kShape));
    }
    cache.keep_tile_set("round tiles");
    EXPECT_FALSE(cache.has_chosen_tile_set());
  });
}

TEST(TuningCache, TheKeptSetGivesTheDefaults) {
  with_driver("", [](Rig& rig) {
    const DeviceInfo& device = rig.device()->info();
    EXPECT_EQ(tuner::TuningCache(device).default_tiling(kShape).tile.core, Core::pipelined);
    tuner::TuningCache(device).keep_tile_set("large register tiles");
    EXPECT_EQ(tuner::TuningCache(device).default_tiling(kShape).tile.core, Core::registers);
  });
}

TEST(Calibration, TakesTheFasterCoreIfTimeAllows) {
  with_driver("units=2,slow=barrier", [](Rig& rig) {
    const std::vector<codegen::TileSet> sets = {{"staged", {kStaged}}, {"plain", {kInRegisters}}};
    EXPECT_EQ(tuner::fastest_tile_set(gpu_of(rig), sets, kNoHurry), "plain");
    EXPECT_EQ(tuner::fastest_tile_set(gpu_of(rig), sets, {}), "staged");
  });
}

TEST(TileSets, FollowTheVendor) {
  const auto default_for = [](const char* vendor, int warp_size) {
    DeviceInfo device;
    device.kind = DeviceKind::gpu;
    device.vendor = vendor;
    device.warp_size = warp_size;
    const auto sets = codegen::guessed_tile_sets(device);
    return sets.empty() ? "measured" : sets[0].name;
  };
  EXPECT_EQ(default_for("NVIDIA Corporation", 32), "measured");
  EXPECT_EQ(default_for("NVIDIA", 0), "medium local-memory tiles");  // under Mesa
  EXPECT_EQ(default_for("Advanced Micro Devices, Inc.", 32), "medium local-memory tiles");
  EXPECT_EQ(default_for("Apple", 0), "small local-memory tiles");
  EXPECT_EQ(default_for("QUALCOMM", 0), "small register tiles");
}

}  // namespace
}  // namespace anygpu::testing
