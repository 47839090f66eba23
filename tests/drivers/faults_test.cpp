// FaultNN is fault NN of README.md.
#include <algorithm>
#include <chrono>

#include "backends/opencl/opencl_device.h"
#include "drivers/rig.h"
#include "graph/scan.h"
#include "os/files.h"
#include "os/variables.h"
#include "tuner/tuning_cache.h"

namespace anygpu::testing {
namespace {

Values product(const Draw& draw) {
  const OriginScope origin("dense");
  return {matmul(draw({37, 45}), draw({45, 71}))};
}

Values scaling(const Draw& draw) {
  const OriginScope origin("scale");
  return {draw({1001}) * 0.125 + 1.5e-7};
}

// A product, reductions and maps.
Values classifier(const Draw& draw) {
  return {softmax(tanh(product(draw)[0] * 0.37), 1)};
}

void expect_right_with(const std::string& words, const Workload& workload) {
  with_driver(words, [&](Rig& rig) {
    rig.expect_right(workload);
    EXPECT_EQ(warnings(), std::vector<std::string>());
  });
}

void expect_error_with(const std::string& words, const Workload& workload,
                       const std::vector<std::string>& parts, int runs = 1) {
  with_driver(words, [&](Rig& rig) { EXPECT_TRUE(has_all(rig.error_of(workload, runs), parts)); });
}

Rig with_tile(const Rig& rig, const codegen::Tile& tile) {
  const auto forced = [=](const ProductShape&) { return codegen::Tiling{tile}; };
  return Rig(opencl::open_device(rig.device()->info(), forced));
}

TEST(Fault08, KernelsArePlainOpenClC11) {
  expect_right_with("c_version=1.1,fp64=1", classifier);
}

TEST(Fault09, KernelsNeedNoOtherPrecision) {
  expect_right_with("fp64=0", classifier);
}

TEST(Fault10, NumbersIgnoreTheLocale) {
  expect_right_with("comma_locale", scaling);
}

TEST(Fault11, FusionIsBounded) {
  expect_right_with("longest_kernel=40000", [](const Draw& draw) {
    Value x = draw({7});
    for (int i = 0; i < 800; ++i) x = abs(x - 0.25) * 0.875;
    return Values{x};
  });
}

TEST(Fault11, ARefusedKernelGivesWayToASimplerOneWithOneWarning) {
  for (const std::string point : {"build", "kernel", "launch"}) {
    with_driver("refuse=barrier(,refuse_at=" + point, [](Rig& rig) {
      rig.expect_right(classifier);
      ASSERT_EQ(warnings().size(), 1);
      EXPECT_TRUE(has_all(warnings()[0], {"simpler", "of dense", ".cl"}));
    });
  }
}

TEST(Fault11, AScanGoesOnWithTheReplacedLaunch) {
  with_driver("refuse=barrier(,refuse_at=launch", [](Rig& rig) {
    rig.expect_right([](const Draw& draw) {
      const Value weights = draw({40, 40}) * 0.1;
      const auto step = [&](const Values& state, const Values& slice) {
        const Value next = tanh(matmul(state[0] + slice[0], weights));
        return Scanned{{next}, {next}};
      };
      return scan(step, {draw({32, 40})}, {draw({5, 32, 40})}).outputs;
    });
    EXPECT_EQ(warnings().size(), 1);
  });
}

TEST(Fault11, ALaunchThatIsReplacedRepeatsNoUpdate) {
  with_driver("refuse=branch,refuse_at=launch", [](Rig& rig) {
    Arena arena(rig.device());
    const Tensor a = arena.allocate("a", {{3}});
    const Tensor b = arena.allocate("b", {{5}});
    const Tensor c = arena.allocate("c", {{1}});
    const Value spread = sum(a.value() + 1, {0});
    BoundGraph program(rig.device(),
                       {{a, a.value() + 1}, {b, b.value() + 2}, {c, c.value() + spread}}, {});
    program.run();
    program.run();
    EXPECT_EQ(a.read(), std::vector<float>(3, 2));
    EXPECT_EQ(b.read(), std::vector<float>(5, 4));
    EXPECT_EQ(c.read(), std::vector<float>(1, 9));
    EXPECT_EQ(warnings().size(), 1);
  });
}

TEST(Fault12, TheErrorHasTheKernelItsSourceAndTheWholeLog) {
  for (const auto& [point, ending] : {std::pair{"build", "cannot select in add_"},
                                      {"kernel", "cannot link add_"},
                                      {"launch", "out of registers in add_"}}) {
    with_driver(std::string("refuse=0.125f,refuse_at=") + point, [last = ending](Rig& rig) {
      const std::string error = rig.error_of(scaling);
      ASSERT_TRUE(
          has_all(error, {"kernel add_", "of scale", "pass 0 done", last, "source is in "}));
      const size_t start = error.find(os::cache_directory().string());
      const std::string path = error.substr(start, error.find("): ", start) - start);
      EXPECT_TRUE(has_all(os::read_file(path), {"kernel ", "0.125f"}));
    });
  }
}

TEST(Fault13, ABinaryIsUsedOnlyWhileItIsGood) {
  sharing_a_cache([] {
    for (const auto& [words, count] : {std::pair{"driver=1", 1},
                                       {"driver=1", 0},
                                       {"driver=2", 1},
                                       {"driver=2,refuse_binaries", 1}}) {
      with_driver(words, [compiled = count](Rig& rig) {
        rig.expect_right(scaling);
        EXPECT_EQ(std::ssize(journal("compile")), compiled);
      });
    }
  });
}

TEST(Fault14, NoKernelTakesManyBuffers) {
  with_driver("buffers=24", [](Rig& rig) {
    os::set_variable("ANYGPU_DEBUG", "buffers");  // or one buffer would hold all the parts
    rig.expect_right([](const Draw& draw) {
      Values parts(40);
      for (Value& part : parts) part = draw({5});
      Value all = parts[0];
      for (const Value& part : parts) all = all + part;
      return Values{all, concat(parts, 0)};
    });
  });
}

TEST(Fault15, AnUnrolledRecurrenceCompilesItsBodyOnce) {
  const auto recurrence = [](int steps) {
    return [=](const Draw& draw) {
      const Value weights = draw({16, 16});
      const Value inputs = draw({steps * 4, 16});
      Value state = draw({4, 16});
      for (int step = 0; step < steps; ++step) {
        state = tanh(matmul(state, weights) * 0.25 + narrow(inputs, 0, int64_t{step} * 4, 4));
      }
      return Values{state};
    };
  };
  with_driver("", [&](Rig& rig) {
    rig.expect_right(recurrence(40));
    EXPECT_GE(journal("launch").size(), 80);
    EXPECT_LE(journal("compile").size(), 3);
  });
}

TEST(Fault16, GroupsObeyEveryLimit) {
  for (const char* limit :
       {"group=64", "item_size=64", "kernel_group=64", "barrier_group=1", "group=1"}) {
    expect_right_with(limit, classifier);
  }
}

TEST(Fault17, TemporariesSpreadOverSlabsAndConvolutionsCopyNothing) {
  // Each result takes 5 MiB, and its patches would take nine times that.
  expect_right_with("max_buffer=8", [](const Draw& draw) {
    const Value filters = draw({3, 3, 4, 4}) * 0.25;
    const auto convolved = [&](const Value& x) {
      return convolution(x, filters, {{3, 1, 1, 1}, {3, 1, 1, 1}});
    };
    return Values{convolved(convolved(convolved(draw({8, 200, 200, 4}))))};
  });
}

TEST(Fault17, ATensorAboveTheCapIsNamed) {
  const auto square = [](const Draw& draw) {
    const OriginScope origin("outer");
    return Values{matmul(matmul(draw({2048, 2}), draw({2, 2048})), draw({2048, 2}))};
  };
  expect_error_with("max_buffer=8", square, {"outer", "[2048, 2048]", "16 MiB", "8 MiB"});
}

TEST(Fault17, ADeviceWithTinyBuffersOpens) {
  expect_right_with("max_buffer=1", scaling);
}

TEST(Fault18, APlanThatLeavesTheDriverNoRoomFailsBeforeAnyLaunch) {
  with_driver("memory=64,free_memory=61", [](Rig& rig) {
    const std::string error = rig.error_of([](const Draw& draw) {
      return Values{matmul(matmul(draw({3800, 2}), draw({2, 3700})), draw({3700, 2}))};
    });
    EXPECT_TRUE(has_all(error, {"has 64 MiB", "60 MiB", "smaller batch"}));
    EXPECT_TRUE(journal("launch").empty());
  });
}

TEST(Fault18, MemoryThatRunsOutLateIsNamedAsTheCause) {
  with_driver("free_memory=1", [](Rig& rig) {
    EXPECT_TRUE(has_all(rig.error_of(scaling), {"of scale", "out of memory", "smaller batch"}));
    EXPECT_TRUE(warnings().empty());
  });
}

TEST(Fault19, ALongLaunchGoesInParts) {
  // With this tile the product has 288 groups, and takes one compute unit too long.
  with_driver("units=1,watchdog=250", [](Rig& rig) {
    with_tile(rig, {.rows = 64, .columns = 64}).expect_right([](const Draw& draw) {
      return Values{matmul(draw({1100, 1400}), draw({1400, 1000}))};
    });
  });
}

TEST(Fault19, TheQueueIsBounded) {
  expect_error_with("queue_depth=500", scaling, {"no error"}, 2000);
}

TEST(Fault19, ALostDeviceIsAClearError) {
  for (const int runs : {4, 200}) {
    expect_error_with("good_launches=3", scaling, {"Fake GPU stopped working", "snapshot"}, runs);
  }
}

TEST(Fault19, DebuggingNamesTheKernelThatLostTheDevice) {
  with_driver("good_launches=0", [](Rig& rig) {
    os::set_variable("ANYGPU_DEBUG", "buffers");
    EXPECT_TRUE(has_all(rig.error_of(classifier), {"of dense: Fake GPU stopped working"}));
  });
}

TEST(Fault20, EdgesAndIndicesStayInsideBuffersOfTheirOwn) {
  with_driver("guard_pages", [](Rig& rig) {
    os::set_variable("ANYGPU_DEBUG", "buffers");
    rig.expect_right([](const Draw& draw) {
      const Value wild = cast(draw({37, 3}) * 1e6, DType::int32);
      return Values{gather(classifier(draw)[0], wild, 1)};
    });
    // Two inputs that an arena would pack, and at least one temporary that a slab would.
    const auto sizes = journal("buffer");
    for (const int elements : {37 * 45, 45 * 71, 37 * 71}) {
      EXPECT_GE(std::ranges::count(sizes, std::to_string(elements * sizeof(float))), 1) << elements;
    }
  });
}

TEST(Fault21, LargeNumbersAndDirtyMemoryGiveNoNan) {
  expect_right_with("dirty_memory,fragile_math", [](const Draw& draw) {
    const Value large = draw({9, 33}) * 500;
    const Value long_sum = matmul(draw({3, 5000}) * 0.1, draw({5000, 5}));
    return Values{tanh(large), sigmoid(large), softmax(large, 1), long_sum};
  });
}

TEST(Pocl, KeepsTwoReductionsInOneLaunchApart) {
  expect_right_with("", [](const Draw& draw) {
    return Values{sum(draw({63, 15}), {0}), sum(exp(draw({9, 33})), {1})};
  });
}

TEST(Fault23, EveryTileOfEveryProfileMultipliesRaggedMatrices) {
  const auto test = [](Rig& rig) {
    os::set_variable("ANYGPU_DEBUG", "buffers");
    for (const auto& tiles : tuner::TuningCache(rig.device()->info()).tiles_for({})) {
      for (const codegen::Tile& tile : tiles) {
        with_tile(rig, tile).expect_right([](const Draw& draw) {
          return Values{matmul(draw({131, 37}), draw({37, 133}))};
        });
      }
    }
  };
  for (const std::string profile : {"rx580", "d500", "apple_cpu", "m1", "hd530", "mali"}) {
    // A limit per kernel would replace the tile that is to be tested.
    with_driver(profile + ",guard_pages,dirty_memory,kernel_group=256,barrier_group=256", test);
  }
}

TEST(Fault24, ZerosDoNotComeFromTheDriversFill) {
  with_driver("broken_fill,dirty_memory", [](Rig& rig) {
    EXPECT_EQ(Arena(rig.device()).allocate("fresh", {{100}}).read(), std::vector<float>(100));
    rig.expect_right([](const Draw&) { return Values{full({100}, 0)}; });
  });
}

TEST(Fault25, TimesComeFromTheHostsClock) {
  with_driver("fast_events", [](Rig& rig) {
    BoundGraph program = rig.load([](const Draw& draw) { return Values{sin(draw({1 << 21}))}; });
    const double reported = program.profile().at(0).seconds;
    std::chrono::duration<double> fastest = std::chrono::hours(1);
    for (int i = 0; i < 5; ++i) {
      const auto start = std::chrono::steady_clock::now();
      program.run();
      rig.device()->finish();
      fastest = std::min<decltype(fastest)>(fastest, std::chrono::steady_clock::now() - start);
    }
    EXPECT_GT(reported, fastest.count() / 15);
  });
}

TEST(Fault27, KernelsForRusticlAreRightWithTheirEpiloguesWrittenOut) {
  expect_right_with("platform=rusticl", classifier);
}

TEST(Fault28, ManyShortLaunchesAreFlushedInParts) {
  // With this tile each product has 100 groups, and is a quarter of what one compute unit may take.
  with_driver("units=1,flush_watchdog=450", [](Rig& rig) {
    with_tile(rig, {.rows = 64, .columns = 64}).expect_right([](const Draw& draw) {
      const Value factor = draw({640, 640});
      Value x = factor;
      for (int i = 0; i < 8; ++i) x = matmul(x, factor) / 16;
      return Values{x};
    });
  });
}

}  // namespace
}  // namespace anygpu::testing
