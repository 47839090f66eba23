#include "distributed/threads.h"

#include <algorithm>
#include <condition_variable>
#include <future>
#include <mutex>
#include <utility>

namespace anygpu::distributed {
namespace {

// Where the members show each other their memory.
class Table {
 public:
  using Offers = std::vector<std::span<std::byte>>;

  explicit Table(std::vector<std::string> members)
      : names(std::move(members)), offers_(names.size()) {}

  // No member leaves before all have used the offers, even if the team is abandoned meanwhile.
  template <typename Use>
  void meet(int member, std::span<std::byte> offer, const Use& use) {
    offers_[member] = offer;
    await_all(true);
    use(std::as_const(offers_));
    await_all(false);
  }

  void abandon() {
    const std::lock_guard lock(mutex_);
    is_abandoned_ = true;
    changed_.notify_all();
  }

  const std::vector<std::string> names;

 private:
  void await_all(bool may_give_up) {
    std::unique_lock lock(mutex_);
    if (may_give_up && is_abandoned_) throw Abandoned();
    const uint64_t round = round_;
    if (++arrived_ == names.size()) {
      arrived_ = 0;
      ++round_;
      changed_.notify_all();
    }
    changed_.wait(lock, [&] { return round_ != round || (may_give_up && is_abandoned_); });
    if (round_ == round) throw Abandoned();
  }

  Offers offers_;
  std::mutex mutex_;
  std::condition_variable changed_;
  size_t arrived_ = 0;
  uint64_t round_ = 0;
  bool is_abandoned_ = false;
};

class LocalMember final : public Communicator {
 public:
  LocalMember(std::shared_ptr<Table> table, int index) : table_(std::move(table)), index_(index) {}

  int index() const override { return index_; }
  int size() const override { return static_cast<int>(table_->names.size()); }
  std::string name_of(int member) const override { return table_->names[member]; }

  // Each adds up one part for all.
  void sum(std::span<float> values) override {
    const size_t first = values.size() * index_ / size();
    const size_t count = values.size() * (index_ + 1) / size() - first;
    table_->meet(index_, std::as_writable_bytes(values), [&](const Table::Offers& offers) {
      const auto part = [&](int member) {
        return reinterpret_cast<float*>(offers[member].data()) + first;
      };
      for (int other = 1; other < size(); ++other) {
        std::transform(part(0), part(0) + count, part(other), part(0), std::plus());
      }
      for (int other = 1; other < size(); ++other) std::copy_n(part(0), count, part(other));
    });
  }

  void copy_from_leader(std::span<std::byte> bytes) override {
    table_->meet(index_, bytes, [&](const Table::Offers& offers) {
      if (!leads()) std::ranges::copy(offers[0], bytes.begin());
    });
  }

  std::vector<std::string> gather(const std::string& text) override {
    std::string own = text;
    std::vector<std::string> texts;
    table_->meet(index_, std::as_writable_bytes(std::span(own)), [&](const Table::Offers& offers) {
      for (const auto offer : offers) {
        texts.emplace_back(reinterpret_cast<const char*>(offer.data()), offer.size());
      }
    });
    return texts;
  }

  void abandon() override { table_->abandon(); }

 private:
  std::shared_ptr<Table> table_;
  int index_;
};

}  // namespace

Members make_local_team(const std::vector<std::string>& names) {
  const auto table = std::make_shared<Table>(names);
  Members members;
  for (int index = 0; index < std::ssize(names); ++index) {
    members.push_back(std::make_unique<LocalMember>(table, index));
  }
  return members;
}

void work_together(const Members& members, const std::function<void(Communicator&)>& work) {
  if (members.size() == 1) return work(*members[0]);
  std::vector<std::exception_ptr> failures(members.size());
  const auto attempt = [&](Communicator& member) {
    try {
      work(member);
    } catch (const Abandoned&) {  // NOLINT(bugprone-empty-catch): the cause is another's failure
    } catch (...) {
      failures[member.index()] = std::current_exception();
      member.abandon();
    }
  };
  std::vector<std::future<void>> others;
  for (const auto& member : std::span(members).subspan(1)) {
    others.push_back(std::async(std::launch::async, attempt, std::ref(*member)));
  }
  attempt(*members[0]);
  for (const auto& other : others) other.wait();
  for (const auto& member : members) {
    if (const auto& failure = failures[member->index()]) {
      with_context(member->name_of(member->index()), [&] { std::rethrow_exception(failure); });
    }
  }
}

}  // namespace anygpu::distributed
