#include "backends/vulkan/queue.h"

#include <array>

#include "support/interruption.h"
#include "support/spin_wait.h"

namespace anygpu::vulkan {
namespace {

// How far the host runs ahead, which bounds what an interruption leaves behind.
constexpr Queue::Ticket kSubmissionsAhead = 12;
constexpr size_t kMostSpares = 2 * kSubmissionsAhead;

}  // namespace

Queue::Queue(std::shared_ptr<const Context> context) : context_(std::move(context)) {
  api().vkGetDeviceQueue(context_->device(), context_->physical().queue_family, 0, &queue_);
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE, 0};
  timeline_ =
      context_->create(api().vkCreateSemaphore, api().vkDestroySemaphore,
                       {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0}, "vkCreateSemaphore");
}

Queue::~Queue() {
  api().vkQueueWaitIdle(queue_);
}

std::shared_ptr<CommandBuffer> Queue::begin_commands(CommandBuffer::Use use) {
  return begin_commands(Lock(mutex_), use);
}

std::shared_ptr<CommandBuffer> Queue::begin_commands(const Lock& /*lock*/, CommandBuffer::Use use) {
  if (spares_.empty()) spares_.push_back(std::make_shared<CommandBuffer>(context_));
  std::shared_ptr<CommandBuffer> commands = std::move(spares_.back());
  spares_.pop_back();
  commands->begin(use);
  return commands;
}

const CommandBuffer& Queue::copies(const Lock& lock) {
  if (!copies_) {
    copies_ = begin_commands(lock, CommandBuffer::Use::once);
    copy_hazards_.clear();
  }
  return *copies_;
}

Queue::Ticket Queue::copy(const Pointer& from, const Pointer& to, int64_t bytes) {
  const Lock lock(mutex_);
  const CommandBuffer& commands = copies(lock);
  const std::array<Range, 2> ranges = {
      {{from.block, from.offset, bytes, false}, {to.block, to.offset, bytes, true}}};
  if (copy_hazards_.add(ranges)) commands.barrier_between_all();
  const VkBufferCopy region{static_cast<VkDeviceSize>(from.offset),
                            static_cast<VkDeviceSize>(to.offset), static_cast<VkDeviceSize>(bytes)};
  api().vkCmdCopyBuffer(commands.handle(), from.block->buffer(), to.block->buffer(), 1, &region);
  return submitted_ + 1;
}

void Queue::submit(const Lock& /*lock*/, std::shared_ptr<CommandBuffer> commands) {
  if (copies_) copies_->end();
  const Ticket ticket = submitted_ + 1;
  std::vector<VkCommandBuffer> handles;
  for (const auto& each : {std::move(copies_), std::move(commands)}) {
    if (!each) continue;
    handles.push_back(each->handle());
    in_use_.push_back({ticket, each});
  }
  if (handles.empty()) return;
  VkSemaphore timeline = timeline_.get();
  const VkTimelineSemaphoreSubmitInfo values{
      .sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
      .signalSemaphoreValueCount = 1,
      .pSignalSemaphoreValues = &ticket};
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .pNext = &values,
                          .commandBufferCount = static_cast<uint32_t>(handles.size()),
                          .pCommandBuffers = handles.data(),
                          .signalSemaphoreCount = 1,
                          .pSignalSemaphores = &timeline};
  context_->check(api().vkQueueSubmit(queue_, 1, &info, nullptr), "vkQueueSubmit");
  submitted_ = ticket;
  is_visible_to_host_ = false;
}

void Queue::submit(std::shared_ptr<CommandBuffer> commands) {
  Ticket ticket = 0;
  {
    const Lock lock(mutex_);
    submit(lock, std::move(commands));
    ticket = submitted_;
  }
  wait(ticket - std::min(ticket, kSubmissionsAhead));
}

Queue::Ticket Queue::submit_for_host() {
  const Lock lock(mutex_);
  if (is_visible_to_host_ && !copies_) return submitted_;
  copies(lock).barrier_before_host();
  submit(lock, nullptr);
  is_visible_to_host_ = true;
  return submitted_;
}

Queue::Ticket Queue::done() const {
  Ticket ticket = 0;
  context_->check(api().vkGetSemaphoreCounterValue(context_->device(), timeline_.get(), &ticket),
                  "vkGetSemaphoreCounterValue");
  return ticket;
}

// A driver's own waiting cannot be interrupted, and is slow to wake.
void Queue::wait(Ticket ticket) {
  {
    const Lock lock(mutex_);
    if (ticket > submitted_) submit(lock, nullptr);
  }
  Ticket reached = 0;
  const auto is_over = [&] {
    allow_interruption();
    reached = done();
    return reached >= ticket;
  };
  spin_wait(is_over, std::chrono::milliseconds(2));  // sleeping then adds at most a tenth
  release_until(Lock(mutex_), reached);
}

bool Queue::is_idle() {
  const Lock lock(mutex_);
  return !copies_ && done() >= submitted_;
}

void Queue::retire(std::shared_ptr<const void> object) {
  const Lock lock(mutex_);
  if (in_use_.empty() && !copies_) return;
  in_use_.push_back({submitted_ + (copies_ ? 1 : 0), nullptr, std::move(object)});
}

void Queue::release_until(const Lock& /*lock*/, Ticket done) {
  for (; !in_use_.empty() && in_use_.front().ticket <= done; in_use_.pop_front()) {
    std::shared_ptr<CommandBuffer>& commands = in_use_.front().commands;
    if (commands.use_count() == 1 && spares_.size() < kMostSpares) {
      spares_.push_back(std::move(commands));
    }
  }
}

}  // namespace anygpu::vulkan
