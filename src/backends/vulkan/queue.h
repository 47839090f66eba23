#pragma once

#include <deque>
#include <mutex>

#include "backends/vulkan/command_buffer.h"
#include "backends/vulkan/hazards.h"
#include "backends/vulkan/memory_block.h"

namespace anygpu::vulkan {

// Runs a device's work in order. Copies are collected until the next submission. It is thread-safe.
class Queue : NonCopyable {
 public:
  // The number of a submission.
  using Ticket = uint64_t;

  explicit Queue(std::shared_ptr<const Context> context);
  ~Queue();

  const std::shared_ptr<const Context>& context() const { return context_; }

  // A command buffer that is ready to record.
  std::shared_ptr<CommandBuffer> begin_commands(CommandBuffer::Use use);

  // Submits the copies so far, and then `commands` if given. Waits only when the device is far
  // behind.
  void submit(std::shared_ptr<CommandBuffer> commands = nullptr);

  Ticket copy(const Pointer& from, const Pointer& to, int64_t bytes);

  // Submits what is left. The host can read all results once the ticket is done.
  Ticket submit_for_host();

  // These can be interrupted.
  void wait(Ticket ticket);
  void finish() { wait(submit_for_host()); }

  bool is_idle();

  // Keeps an object alive until all work so far is done.
  void retire(std::shared_ptr<const void> object);

 private:
  using Lock = std::lock_guard<std::mutex>;

  // What the device may be using until a ticket is done.
  struct InUse {
    Ticket ticket;
    std::shared_ptr<CommandBuffer> commands;
    std::shared_ptr<const void> object = nullptr;
  };

  std::shared_ptr<CommandBuffer> begin_commands(const Lock&, CommandBuffer::Use use);
  const CommandBuffer& copies(const Lock& lock);
  void submit(const Lock& lock, std::shared_ptr<CommandBuffer> commands);
  void release_until(const Lock&, Ticket done);
  Ticket done() const;

  std::shared_ptr<const Context> context_;
  VkQueue queue_ = nullptr;
  Handle<VkSemaphore> timeline_;  // its value is the last ticket that is done
  std::mutex mutex_;
  Ticket submitted_ = 0;
  bool is_visible_to_host_ = true;
  std::shared_ptr<CommandBuffer> copies_;
  Hazards copy_hazards_;
  std::deque<InUse> in_use_;
  std::vector<std::shared_ptr<CommandBuffer>> spares_;
};

}  // namespace anygpu::vulkan
