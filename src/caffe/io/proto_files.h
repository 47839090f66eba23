// Reading protobuf messages from files, with errors that say where and why.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

namespace anygpu::caffe {

// The line of each field of a message in the text that it was parsed from.
class SourceLocations {
 public:
  // Parses `text` into `message`. Errors name `file`, the line and the layer.
  SourceLocations(const std::string& text, std::string file, google::protobuf::Message& message);

  // "file:line", or the file alone if the text lacks the field. `index` counts repetitions.
  std::string of(const std::string& field, int index = 0) const;

  // Returns the locations within a field that is itself a message.
  SourceLocations inside(const std::string& field, int index = 0) const;

  const std::string& file() const { return file_; }

 private:
  using Tree = google::protobuf::TextFormat::ParseInfoTree;

  std::string file_;
  std::shared_ptr<Tree> root_ = std::make_shared<Tree>();
  const Tree* tree_ = root_.get();
  const google::protobuf::Descriptor* type_;
};

// Weights and solver states may be HDF5 files instead. Caffe tells those by their name.
bool holds_hdf5(const std::filesystem::path& path);
bool is_named_hdf5(const std::filesystem::path& path);

// `kind` says what the file should be: "a .caffemodel file".
void read_binary(const std::filesystem::path& path, std::string_view kind,
                 google::protobuf::Message& message);

void write_binary(const std::filesystem::path& path, const google::protobuf::Message& message);

}  // namespace anygpu::caffe
