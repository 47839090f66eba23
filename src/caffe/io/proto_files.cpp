#include "caffe/io/proto_files.h"

#include <climits>
#include <fstream>

#include <google/protobuf/io/tokenizer.h>

#include "caffe/io/prototxt_repair.h"
#include "caffe/schema/net.pb.h"
#include "data/formats/user_files.h"
#include "os/files.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/spelling.h"
#include "support/text.h"

namespace anygpu::caffe {
namespace {

namespace pb = google::protobuf;
using Tree = pb::TextFormat::ParseInfoTree;

constexpr std::string_view kHdf5Signature = "\x89HDF";

struct FirstError : pb::io::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int at, int /*column*/, absl::string_view what) override {
#else
  void AddError(int at, int /*column*/, const std::string& what) override {
#endif
    if (!text.empty()) return;
    line = at + 1;
    text = what;
  }

  int line = 0;
  std::string text;
};

// The tree wants -1 for a field that is not repeated.
int tree_index(const pb::FieldDescriptor* field, int index) {
  return field->is_repeated() ? index : -1;
}

// The layer in which parsing stopped. A field's place is recorded only when the field is complete.
const proto::LayerParameter* unfinished_layer(const pb::Message& message, const Tree& tree) {
  if (const auto* layer = dynamic_cast<const proto::LayerParameter*>(&message)) return layer;
  const pb::Reflection& reflection = *message.GetReflection();
  std::vector<const pb::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const pb::FieldDescriptor* field : fields) {
    const int last = field->is_repeated() ? reflection.FieldSize(message, field) - 1 : -1;
    const Tree* nested = tree.GetTreeForNested(field, last);
    if (nested == nullptr || tree.GetLocation(field, last).line >= 0) continue;
    return unfinished_layer(last < 0 ? reflection.GetMessage(message, field)
                                     : reflection.GetRepeatedMessage(message, field, last),
                            *nested);
  }
  return nullptr;
}

// For protobuf's `Message type "TYPE" has no field named "FIELD".`
std::string nearest_field(const std::string& error) {
  const std::vector<std::string> parts = split(error, '"');
  if (parts.size() < 4 || parts[2] != "has no field named") return {};
  const pb::Descriptor* type =
      pb::DescriptorPool::generated_pool()->FindMessageTypeByName(parts[1]);
  if (type == nullptr) return {};
  std::vector<std::string> fields(type->field_count());
  for (int i = 0; i < type->field_count(); ++i) fields[i] = type->field(i)->name();
  const std::optional<std::string> nearest = nearest_spelling(parts[3], fields);
  return nearest ? fmt::format(" The nearest is \"{}\".", *nearest) : "";
}

std::string_view line_of(std::string_view text, int number) {
  for (int line = 1; line < number; ++line) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

std::string explained(std::string error, std::string_view line) {
  const std::string suggestion = nearest_field(error);
  const std::string package = "anygpu.caffe.proto.";
  if (const size_t at = error.find(package); at != std::string::npos) {
    error.erase(at, package.size());
  }
  const auto lacks = [&](std::string_view type, std::string_view field) {
    return error.find(fmt::format(R"("{}" has no field named "{}")", type, field)) !=
           std::string::npos;
  };
  if (lacks("SolverParameter", "name") || lacks("SolverParameter", "layer")) {
    return error + " This looks like a net, and a solver is needed here.";
  }
  if (lacks("NetParameter", "net") || lacks("NetParameter", "base_lr")) {
    return error + " This looks like a solver, and a net is needed here.";
  }
  const std::string_view typo = likely_typo(line);
  return typo.empty() ? error + suggestion : fmt::format("{} {}", error, typo);
}

}  // namespace

SourceLocations::SourceLocations(const std::string& text, std::string file, pb::Message& message)
    : file_(std::move(file)), type_(message.GetDescriptor()) {
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(root_.get());
  if (parser.ParseFromString(with_paths_escaped(text), &message) && error.text.empty()) return;

  const proto::LayerParameter* layer = unfinished_layer(message, *root_);
  const bool is_named = layer != nullptr && layer->has_name();
  fail("{}:{}: {}{}", printable(file_), error.line,
       is_named ? fmt::format("layer \"{}\": ", printable(layer->name())) : "",
       explained(printable(error.text), line_of(text, error.line)));
}

std::string SourceLocations::of(const std::string& field, int index) const {
  const pb::FieldDescriptor* found = type_->FindFieldByName(field);
  const int line = tree_->GetLocation(found, tree_index(found, index)).line;
  return printable(line < 0 ? file_ : fmt::format("{}:{}", file_, line + 1));
}

SourceLocations SourceLocations::inside(const std::string& field, int index) const {
  const pb::FieldDescriptor* found = type_->FindFieldByName(field);
  SourceLocations nested = *this;
  nested.tree_ = tree_->GetTreeForNested(found, tree_index(found, index));
  nested.type_ = found->message_type();
  return nested;
}

bool holds_hdf5(const std::filesystem::path& path) {
  // A pipe can be read only once.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(kHdf5Signature.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == kHdf5Signature;
}

bool is_named_hdf5(const std::filesystem::path& path) {
  return path.extension() == ".h5";
}

void read_binary(const std::filesystem::path& path, std::string_view kind, pb::Message& message) {
  const std::string bytes = data::read_user_file(path);
  if (bytes.starts_with(kHdf5Signature)) {
    fail("\"{}\" is an HDF5 file, and {} in protobuf's format is needed here", path.string(), kind);
  }
  if (bytes.empty() || !message.ParseFromString(bytes)) {
    fail("\"{}\" is not {}, or is damaged", path.string(), kind);
  }
}

void write_binary(const std::filesystem::path& path, const pb::Message& message) {
  if (message.ByteSizeLong() > INT_MAX) {
    fail("cannot write \"{}\": Caffe's format holds at most 2 GiB", path.string());
  }
  os::write_file_atomically(path, message.SerializeAsString());
}

}  // namespace anygpu::caffe
