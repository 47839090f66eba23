#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "backends/vulkan/allocator.h"
#include "backends/vulkan/driver/discovery.h"
#include "backends/vulkan/transfers.h"

namespace anygpu::vulkan {
namespace {

// The parameter says whether the device shares the host's memory.
class Memory : public ::testing::TestWithParam<bool> {
 protected:
  static PhysicalDevice physical() {
    PhysicalDevice device = find_by_id("vulkan0");
    device.listed.info.shares_host_memory = GetParam();
    return device;
  }

  std::shared_ptr<Buffer> holding(const std::vector<int>& numbers) {
    std::shared_ptr<Buffer> buffer = allocator_->allocate(std::ssize(numbers) * sizeof(int));
    transfers_.write(pointer_to(*buffer), std::as_bytes(std::span(numbers)));
    return buffer;
  }

  std::vector<int> content_of(const Buffer& buffer, size_t count) {
    std::vector<int> numbers(count);
    transfers_.read(pointer_to(buffer), std::as_writable_bytes(std::span(numbers)));
    return numbers;
  }

  const std::shared_ptr<Queue> queue_ =
      std::make_shared<Queue>(std::make_shared<Context>(physical()));
  const std::shared_ptr<Allocator> allocator_ = std::make_shared<Allocator>(queue_);
  Transfers transfers_{queue_};
};

TEST_P(Memory, KeepsBuffersApartWhileOthersComeAndGo) {
  std::minstd_rand random(1);
  std::vector<std::pair<std::shared_ptr<Buffer>, std::vector<int>>> live(40);
  for (int round = 0; round < 600; ++round) {
    auto& [buffer, numbers] = live[random() % live.size()];
    if (buffer && round % 3 == 0) {
      ASSERT_EQ(content_of(*buffer, numbers.size()), numbers);
    }
    numbers.assign(1 + random() % (size_t{2} << random() % 21), round);
    buffer = holding(numbers);
  }
  live.clear();
  EXPECT_EQ(allocator_->bytes_in_use(), 0);
}

TEST_P(Memory, JoinsFreedNeighbours) {
  std::vector<std::shared_ptr<Buffer>> small(4);
  for (auto& buffer : small) buffer = allocator_->allocate(1000);
  const VkDeviceAddress first = pointer_to(*small[0]).address();
  for (const int index : {0, 2, 1}) small[index].reset();
  EXPECT_EQ(pointer_to(*allocator_->allocate(3000)).address(), first);
}

TEST_P(Memory, TransfersMoreThanItsStagingMemory) {
  std::vector<int> numbers(5'000'001);
  std::iota(numbers.begin(), numbers.end(), 0);
  EXPECT_EQ(content_of(*holding(numbers), numbers.size()), numbers);
}

TEST_P(Memory, WritesAfterTheWorkThatReadsTheOldContent) {
  const std::shared_ptr<Buffer> source = holding({1});
  const std::shared_ptr<Buffer> copy = holding({0});
  queue_->copy(pointer_to(*source), pointer_to(*copy), sizeof(int));
  const int later = 2;
  transfers_.write(pointer_to(*source), std::as_bytes(std::span(&later, 1)));
  EXPECT_EQ(content_of(*copy, 1), std::vector{1});
  EXPECT_EQ(content_of(*source, 1), std::vector{later});
}

TEST_P(Memory, StagesTensorsForTheHostAndBack) {
  const std::shared_ptr<Buffer> buffer = holding({1, 2, 3, 4});
  const std::vector<Region> regions = {{buffer.get(), 12, 4}, {buffer.get(), 0, 4}};
  const std::unique_ptr<StagingBuffer> staging = make_staging_buffer(queue_, 8);
  staging->load(regions);
  const std::span<std::byte> bytes = staging->to_host();
  std::ranges::rotate(bytes, bytes.begin() + 4);
  staging->to_device();
  staging->unload(regions);
  EXPECT_EQ(content_of(*buffer, 4), (std::vector{4, 2, 3, 1}));
}

// Shows that the validation layers would notice a missing barrier.
TEST_P(Memory, DISABLED_Races) {
  const std::shared_ptr<Buffer> buffer = allocator_->allocate(8);
  const std::shared_ptr<CommandBuffer> commands = queue_->begin_commands(CommandBuffer::Use::once);
  VkBuffer both = pointer_to(*buffer).block->buffer();
  for (const VkBufferCopy& region : {VkBufferCopy{0, 4, 4}, {4, 0, 4}}) {
    api().vkCmdCopyBuffer(commands->handle(), both, both, 1, &region);
  }
}

INSTANTIATE_TEST_SUITE_P(, Memory, ::testing::Bool());

}  // namespace
}  // namespace anygpu::vulkan
