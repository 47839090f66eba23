#include "data/databases/leveldb/overlay.h"

#include <map>
#include <string>
#include <thread>

namespace anygpu::data {
namespace {

using leveldb::Slice;
using leveldb::Status;

class MemoryWriter final : public leveldb::WritableFile {
 public:
  explicit MemoryWriter(std::string& content) : content_(content) {}

  Status Append(const Slice& bytes) override {
    content_.append(bytes.data(), bytes.size());
    return {};
  }

  Status Close() override { return {}; }
  Status Flush() override { return {}; }
  Status Sync() override { return {}; }

 private:
  std::string& content_;
};

class MemoryReader final : public leveldb::RandomAccessFile {
 public:
  explicit MemoryReader(const std::string& content) : content_(content) {}

  Status Read(uint64_t offset, size_t count, Slice* result, char* /*scratch*/) const override {
    if (offset + count > content_.size()) return Status::IOError("a read beyond a table's end");
    *result = {content_.data() + offset, count};
    return {};
  }

 private:
  const std::string& content_;
};

class Overlay final : public leveldb::EnvWrapper {
 public:
  Overlay() : EnvWrapper(Env::Default()) {}

  // Compaction runs on another thread. Making it fail blocks later writes, but not reads.
  Status NewWritableFile(const std::string& name, leveldb::WritableFile** file) override {
    *file = std::this_thread::get_id() == opener_ ? new MemoryWriter(files_[name]) : nullptr;
    return *file != nullptr ? Status() : Status::NotSupported(name);
  }

  Status NewRandomAccessFile(const std::string& name, leveldb::RandomAccessFile** file) override {
    const auto found = files_.find(name);
    if (found == files_.end()) return target()->NewRandomAccessFile(name, file);
    *file = new MemoryReader(found->second);
    return {};
  }

  Status NewLogger(const std::string& name, leveldb::Logger** logger) override {
    *logger = nullptr;
    return Status::NotSupported(name);
  }

  Status LockFile(const std::string& /*name*/, leveldb::FileLock** lock) override {
    *lock = nullptr;
    return {};
  }

  Status CreateDir(const std::string& /*name*/) override { return {}; }
  Status RemoveFile(const std::string& /*name*/) override { return {}; }
  Status RenameFile(const std::string& /*from*/, const std::string& /*to*/) override { return {}; }

 private:
  std::thread::id opener_ = std::this_thread::get_id();
  std::map<std::string, std::string> files_;  // complete once the database is open
};

}  // namespace

std::unique_ptr<leveldb::Env> make_overlay() {
  return std::make_unique<Overlay>();
}

}  // namespace anygpu::data
