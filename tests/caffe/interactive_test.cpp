// The rest of pycaffe's engine is tested through Python, in tests/python/pycaffe.
#include <gtest/gtest.h>

#include "caffe/interactive/executor.h"
#include "caffe/interactive/splits.h"
#include "graph/operators.h"
#include "runtime/devices.h"

namespace anygpu::caffe::interactive {
namespace {

// Runs `doubled = 2 * x` and `x += 1`, of which only the second must be stored.
class Deferring : public ::testing::Test {
 protected:
  void run() {
    executor.run({}, [&](Tracer& tracer) {
      ++traces;
      const Value before = tracer.read(x);
      tracer.write(doubled, before * 2, false);
      tracer.write(x, before + 1, true);
    });
  }

  Workspace workspace{open_device(find_device("cpu"))};
  Executor executor{workspace};
  Array x = std::make_shared<SyncedArray>(SyncedArray::Role::data, Shape{2});
  Array doubled = std::make_shared<SyncedArray>(SyncedArray::Role::data);
  int traces = 0;
};

TEST_F(Deferring, ComputesFromTheInputsThatTheRunHad) {
  *x->host() = {3, 4};
  run();
  EXPECT_TRUE(doubled->deferred());
  EXPECT_EQ(*x->host(), (std::vector<float>{4, 5}));
  EXPECT_EQ(*doubled->host(), (std::vector<float>{6, 8}));
}

TEST_F(Deferring, StoresWhatIsReadAfterEachRun) {
  for (int i = 0; i < 2; ++i) {
    run();
    doubled->host();
  }
  run();
  EXPECT_FALSE(doubled->deferred());
  run();
  EXPECT_TRUE(doubled->deferred());
  EXPECT_EQ(traces, 1);
}

TEST_F(Deferring, KeepsATraceForEachShape) {
  for (const int64_t size : {2, 1, 2, 1}) {
    x->fill({size}, 5);
    run();
    EXPECT_EQ(doubled->shape(), Shape{size});
    EXPECT_EQ(doubled->host()->front(), 10);
  }
  EXPECT_EQ(traces, 2);
}

TEST(Splits, ALossWeightIsOneOfATopsUses) {
  const std::vector<PlannedLayer> layers =
      layers_with_splits(parse_net("layer { name: 'a' type: 'Input' top: 'x' loss_weight: 3 }"
                                   "layer { name: 'b' type: 'TanH' bottom: 'x' top: 'y' }",
                                   "net"));
  ASSERT_EQ(layers.size(), 3U);
  EXPECT_EQ(layers[0].definition.options.loss_weight(0), 0);
  EXPECT_EQ(layers[1].definition.options.name(), "x_a_0_split");
  EXPECT_EQ(layers[1].definition.options.loss_weight(0), 3);
  EXPECT_EQ(layers[2].definition.options.bottom(0), "x_a_0_split_1");
}

}  // namespace
}  // namespace anygpu::caffe::interactive
