#include <sstream>
#include <utility>
#include <variant>

#include "caffe/io/blobs.h"
#include "caffe/layers/registry.h"
#include "data/formats/hdf5.h"
#include "data/formats/user_files.h"
#include "data/pipeline/epoch_sampler.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

struct File {
  std::string path;
  int64_t rows = 0;
};

// As in Caffe, spaces separate names, unless a whole line names a file.
std::vector<std::string> listed_paths(const std::string& list) {
  std::vector<std::string> paths;
  std::error_code ignored;
  for (const std::string& line : split(data::read_text_file(list), '\n')) {
    if (std::string whole = data::resolve_path(line, list);
        std::filesystem::exists(whole, ignored)) {
      paths.push_back(std::move(whole));
      continue;
    }
    std::istringstream words(line);
    for (std::string word; words >> word;) paths.push_back(data::resolve_path(word, list));
  }
  return paths;
}

// Feeds rows of the arrays that have the tops' names. One file at a time is in memory.
class Hdf5Batches final : public BatchSource {
 public:
  Hdf5Batches(const proto::LayerParameter& layer, int64_t batch_size, std::optional<uint64_t> seed)
      : names_(layer.top().begin(), layer.top().end()), batch_size_(batch_size), seed_(seed) {
    const std::string& list = layer.hdf5_data_param().source();
    for (const std::string& path : listed_paths(list)) add_file(path);
    if (files_.empty()) fail("the list \"{}\" names no HDF5 file that has rows", list);
    for (size_t i = 0; i < names_.size(); ++i) feeds_.push_back(input(names_[i], types_[i]));
    file_order_.emplace(files_.size(), next_seed());
  }

  const std::vector<Feed>& feeds() const override { return feeds_; }

  Batch next() override {
    Batch batch(names_.size());
    for (size_t top = 0; top < batch.size(); ++top) batch[top].reserve(types_[top].bytes());
    for (int64_t i = 0; i < batch_size_; ++i) {
      for (int64_t gap = std::exchange(gap_ahead_, gap_); gap > 0; --gap) next_row();
      const size_t row = next_row();
      for (size_t top = 0; top < batch.size(); ++top) {
        const std::span<const std::byte> bytes =
            bytes_of(arrays_[top]).subspan(row * row_bytes(top), row_bytes(top));
        batch[top].insert(batch[top].end(), bytes.begin(), bytes.end());
      }
    }
    return batch;
  }

  void skip(int64_t batches) override {
    int64_t rows_per_epoch = 0;
    for (const File& file : files_) rows_per_epoch += file.rows;
    const int64_t whole_files = batches * batch_size_ / rows_per_epoch * std::ssize(files_);
    file_order_->skip(whole_files);
    seeds_taken_ += whole_files;

    int64_t rows = batches * batch_size_ % rows_per_epoch;
    const File* file = &files_[file_order_->next()];
    for (; rows >= file->rows; file = &files_[file_order_->next()]) {
      rows -= file->rows;
      ++seeds_taken_;
    }
    start_file(*file);
    row_order_->skip(rows);
    rows_left_ -= rows;
  }

  void select_shard(Shard shard) override {
    gap_ahead_ = shard.index;
    gap_ = shard.count - 1;
  }

 private:
  using Array = std::variant<std::vector<uint8_t>, std::vector<float>>;

  size_t next_row() {
    if (rows_left_ == 0) start_file(files_[file_order_->next()]);
    --rows_left_;
    return row_order_->next();
  }

  static std::span<const std::byte> bytes_of(const Array& array) {
    return std::visit([](const auto& values) { return std::as_bytes(std::span(values)); }, array);
  }

  size_t row_bytes(size_t top) const { return types_[top].bytes() / batch_size_; }

  std::optional<uint64_t> next_seed() {
    return seed_ ? std::optional(data::splitmix64(*seed_, seeds_taken_++)) : std::nullopt;
  }

  void add_file(const std::string& path) {
    const auto file = data::read_hdf5(path);
    int64_t rows = 0;
    for (size_t top = 0; top < names_.size(); ++top) {
      const std::string& name = names_[top];
      if (!file->has(name))
        fail(R"("{}" has no array "{}"; tops are named after arrays)", path, name);
      const auto [stored, holds_bytes] = file->describe(name);
      if (stored.empty())
        fail(R"("{}" in "{}" is one number, and needs an axis of rows)", name, path);
      if (top == 0) rows = stored[0];
      if (stored[0] != rows) {
        fail(R"(in "{}", "{}" has {} rows and "{}" has {})", path, names_[0], rows, name,
             stored[0]);
      }
      Shape shape = stored;
      shape[0] = batch_size_;
      if (top == types_.size()) types_.push_back({checked_shape(shape), DType::uint8});
      if (shape != types_[top].shape) {
        fail(R"("{}" in "{}" gives batches of {}, and in the first file of {})", name, path,
             to_string(shape), to_string(types_[top].shape));
      }
      if (!holds_bytes) types_[top].dtype = DType::float32;
    }
    if (rows > 0) files_.push_back({path, rows});
  }

  void start_file(const File& file) {
    if (&file != loaded_) load(file);
    row_order_.emplace(file.rows, next_seed());
    rows_left_ = file.rows;
  }

  void load(const File& file) {
    const auto reader = data::read_hdf5(file.path);
    arrays_.clear();
    for (size_t top = 0; top < names_.size(); ++top) {
      arrays_.push_back(types_[top].dtype == DType::uint8 ? Array(reader->bytes(names_[top]))
                                                          : Array(reader->floats(names_[top])));
      if (bytes_of(arrays_[top]).size() != file.rows * row_bytes(top)) {
        fail("\"{}\" has changed since the net was built", file.path);
      }
    }
    loaded_ = &file;
  }

  std::vector<std::string> names_;
  int64_t batch_size_;
  std::vector<File> files_;
  std::vector<TensorType> types_;  // bytes only where every file has bytes
  std::vector<Feed> feeds_;

  std::optional<uint64_t> seed_;
  uint64_t seeds_taken_ = 0;
  std::optional<data::EpochSampler> file_order_;
  std::optional<data::EpochSampler> row_order_;
  const File* loaded_ = nullptr;
  std::vector<Array> arrays_;
  int64_t rows_left_ = 0;
  int64_t gap_ = 0;  // the rows of other replicas, between two of this one
  int64_t gap_ahead_ = 0;
};

}  // namespace

Tops hdf5_data_layer(Layer& layer) {
  const proto::HDF5DataParameter& options = layer.options().hdf5_data_param();
  if (options.source().empty() || options.batch_size() == 0) {
    fail("hdf5_data_param needs a source, and a batch_size of at least 1");
  }
  if (layer.options().has_transform_param()) {
    fail("as in Caffe, HDF5Data takes no transform_param; use a Power or Scale layer after it");
  }
  const auto seed = options.shuffle() ? std::optional(layer.workspace().random()) : std::nullopt;
  const int64_t batch_size = layer.batch_size(options.batch_size());
  return layer.feed_from(std::make_unique<Hdf5Batches>(layer.options(), batch_size, seed)).tops();
}

}  // namespace anygpu::caffe
