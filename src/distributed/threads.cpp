#include "distributed/threads.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <mutex>
#include <utility>

namespace anygpu::distributed {
namespace {

// Where the ranks share their buffers for one collective at a time.
class Rendezvous {
 public:
  explicit Rendezvous(std::vector<std::string> rank_names)
      : names(std::move(rank_names)), buffers_(names.size()) {}

  // No rank returns before all have used the buffers, even after an abort.
  template <typename Use>
  void share(int peer, std::span<std::byte> buffer, const Use& use) {
    buffers_[peer] = buffer;
    await_all(true);
    use(std::as_const(buffers_));
    await_all(false);
  }

  void abort() {
    const std::lock_guard lock(mutex_);
    is_aborted_ = true;
    changed_.notify_all();
  }

  const std::vector<std::string> names;

 private:
  void await_all(bool is_abortable) {
    std::unique_lock lock(mutex_);
    if (is_abortable && is_aborted_) throw Aborted();
    const uint64_t round = round_;
    if (++arrived_ == names.size()) {
      arrived_ = 0;
      ++round_;
      changed_.notify_all();
    }
    changed_.wait(lock, [&] { return round_ != round || (is_abortable && is_aborted_); });
    if (round_ == round) throw Aborted();
  }

  std::vector<std::span<std::byte>> buffers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t arrived_ = 0;
  uint64_t round_ = 0;
  bool is_aborted_ = false;
};

class ThreadCommunicator final : public Communicator {
 public:
  ThreadCommunicator(std::shared_ptr<Rendezvous> rendezvous, int rank)
      : rendezvous_(std::move(rendezvous)), rank_(rank) {}

  int rank() const override { return rank_; }
  int size() const override { return static_cast<int>(rendezvous_->names.size()); }
  std::string name_of(int peer) const override { return rendezvous_->names[peer]; }

  // A reduce-scatter and an all-gather: each rank sums one chunk, and copies it to all ranks.
  void all_reduce(std::span<float> values) override {
    const size_t first = values.size() * rank_ / size();
    const size_t count = values.size() * (rank_ + 1) / size() - first;
    rendezvous_->share(rank_, std::as_writable_bytes(values), [&](const auto& buffers) {
      const auto part = [&](int peer) {
        return reinterpret_cast<float*>(buffers[peer].data()) + first;
      };
      for (int other = 1; other < size(); ++other) {
        std::transform(part(0), part(0) + count, part(other), part(0), std::plus());
      }
      for (int other = 1; other < size(); ++other) std::copy_n(part(0), count, part(other));
    });
  }

  void broadcast(std::span<std::byte> bytes) override {
    rendezvous_->share(rank_, bytes, [&](const auto& buffers) {
      if (!is_root()) std::ranges::copy(buffers[0], bytes.begin());
    });
  }

  std::vector<std::string> all_gather(const std::string& text) override {
    std::string own = text;
    std::vector<std::string> texts;
    rendezvous_->share(rank_, std::as_writable_bytes(std::span(own)), [&](const auto& buffers) {
      for (const auto buffer : buffers) {
        texts.emplace_back(reinterpret_cast<const char*>(buffer.data()), buffer.size());
      }
    });
    return texts;
  }

  void abort() override { rendezvous_->abort(); }

 private:
  std::shared_ptr<Rendezvous> rendezvous_;
  int rank_;
};

}  // namespace

Communicators make_thread_communicators(const std::vector<std::string>& names) {
  const auto rendezvous = std::make_shared<Rendezvous>(names);
  Communicators ranks;
  for (int rank = 0; rank < std::ssize(names); ++rank) {
    ranks.push_back(std::make_unique<ThreadCommunicator>(rendezvous, rank));
  }
  return ranks;
}

void run_ranks(const Communicators& ranks, const std::function<void(Communicator&)>& work) {
  if (ranks.size() == 1) return work(*ranks[0]);
  std::vector<std::exception_ptr> failures(ranks.size());
  const auto attempt = [&](Communicator& comm) {
    try {
      work(comm);
    } catch (const Aborted&) {  // NOLINT(bugprone-empty-catch): the cause is another's failure
    } catch (...) {
      failures[comm.rank()] = std::current_exception();
      comm.abort();
    }
  };
  std::vector<std::future<void>> others;
  for (const auto& comm : std::span(ranks).subspan(1)) {
    others.push_back(std::async(std::launch::async, attempt, std::ref(*comm)));
  }
  attempt(*ranks[0]);
  for (const auto& other : others) other.wait();
  for (const auto& comm : ranks) {
    if (const auto& failure = failures[comm->rank()]) {
      with_context(comm->name_of(comm->rank()), [&] { std::rethrow_exception(failure); });
    }
  }
}

}  // namespace anygpu::distributed
