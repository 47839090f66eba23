#include <gtest/gtest.h>

#include "autodiff/gradients.h"
#include "compiler/compile.h"
#include "distributed/exchanges.h"
#include "distributed/gradient_reducer.h"
#include "distributed/threads.h"
#include "ops/arrays.h"
#include "runtime/bound_graph.h"
#include "runtime/devices.h"
#include "support/test_device.h"

namespace anygpu::distributed {
namespace {

// The test device is the root, and the other ranks are two cpu devices.
void with_three_replicas(
    const std::function<void(Communicator&, const std::shared_ptr<Device>&)>& work) {
  const std::vector devices = {testing::test_device(), open_device(find_device("cpu")),
                               open_device(find_device("cpu"))};
  run_ranks(make_thread_communicators({"first", "second", "third"}), [&](Communicator& comm) {
    GradientReducer reducer(*devices[comm.rank()], comm);
    const GradientReducer::Scope scope(reducer);
    work(comm, devices[comm.rank()]);
  });
}

TEST(Exchanges, GiveEveryReplicaTheSumsAndTheRootsValuesInEveryRun) {
  constexpr int64_t kMoreThanABucket = 1'200'001;
  with_three_replicas([](Communicator& comm, const std::shared_ptr<Device>& device) {
    Arena arena(device);
    const Tensor large = arena.allocate("large", {{kMoreThanABucket}});
    const Tensor small = arena.allocate("small", {{}});
    const Tensor led = arena.allocate("led", {{3}, DType::uint8});
    const double own = comm.rank() + 1;
    Exchanges exchanges(comm.size());
    const Value twice = small.value() + own;
    const Values sums = exchanges.sum(
        {iota({kMoreThanABucket}, 0, DType::float32) * own, twice, full({0}, 1), twice});
    const Value numbers = iota({3}, 0, DType::uint8) + own;
    BoundGraph program(
        device,
        {{large, sums[0]}, {small, sums[1] + sums[3]}, {led, exchanges.broadcast({numbers})[0]}},
        {});
    program.run();
    program.run();
    EXPECT_EQ(large.read()[7], 42);
    EXPECT_EQ(large.read().back(), 7'200'000);
    EXPECT_EQ(small.read()[0], 2 * (3 * 12 + 6));
    EXPECT_EQ(led.read<uint8_t>(), (std::vector<uint8_t>{1, 2, 3}));
  });
}

TEST(Exchanges, EachBucketLeavesWhileTheBackwardPassGoesOn) {
  const Value batch = input("batch", {{8, 1024}});
  Values weights(4);
  Value x = batch;
  for (Value& each : weights) x = tanh(matmul(x, each = input("weights", {{1024, 1024}})));
  const Values means = Exchanges(2).mean(gradients(total(x), weights));
  std::vector<Port> ports = {{batch, {}}};
  for (size_t i = 0; i < means.size(); ++i) ports.push_back({weights[i], weights[i] - means[i]});
  std::string order;
  for (const Stage& stage : compile(ports, open_device(find_device("cpu"))->target()).stages) {
    const Kernel& kernel = stage[0];
    if (kernel.name == "matmul" && kernel.elements == weights[0].size()) order += "gradient ";
    if (std::holds_alternative<CallWork>(kernel.work)) order += kernel.name + " ";
  }
  EXPECT_EQ(order, "gradient send gradient send gradient send gradient send receive ");
}

TEST(Exchanges, AFailureEndsTheOthersWaitAndNamesTheReplica) {
  const auto work = [](Communicator& comm, const std::shared_ptr<Device>& device) {
    const Tensor x = Arena(device).allocate("x", {{5}});
    BoundGraph program(device, {{x, Exchanges(comm.size()).mean({x.value()})[0]}}, {});
    program.run();
    if (comm.rank() == 2) fail("it melted");
    program.run();
    ADD_FAILURE() << "a replica went on without another";
  };
  try {
    with_three_replicas(work);
    ADD_FAILURE() << "the failure was lost";
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "third: it melted");
  }
}

TEST(Communicator, NamesThoseWhoDisagreeWithTheRoot) {
  run_ranks(make_thread_communicators({"a", "b", "c", "d"}), [](Communicator& comm) {
    EXPECT_EQ(mismatched_ranks(comm, comm.rank() % 2 == 0 ? "even" : "odd"), "b, d");
    EXPECT_EQ(mismatched_ranks(comm, "same"), "");
    EXPECT_EQ(broadcast_value(comm, comm.rank() + 7), 7);
    EXPECT_TRUE(any(comm, comm.rank() == 3));
    EXPECT_FALSE(any(comm, false));
  });
}

}  // namespace
}  // namespace anygpu::distributed
