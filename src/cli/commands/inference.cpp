#include "cli/commands/inference.h"

#include <algorithm>

#include "caffe/run/inspection.h"
#include "caffe/run/prediction.h"
#include "cli/output/console.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

using Shapes = std::map<std::string, Shape>;
using Files = std::map<std::string, std::vector<std::string>>;

// A file without a name goes where the one before it went, unless there is one for each input.
Files files_by_blob(const std::vector<std::string>& words, const std::vector<std::string>& blobs) {
  const auto named_blob = [&](const std::string& word) {
    return std::ranges::find_if(blobs, [&](auto& blob) { return word.starts_with(blob + "="); });
  };
  const bool pairs_up = words.size() == blobs.size() && std::ranges::all_of(words, [&](auto& word) {
                          return named_blob(word) == blobs.end();
                        });
  Files files;
  auto blob = blobs.begin();
  for (const std::string& word : words) {
    if (const auto named = named_blob(word); named != blobs.end()) {
      blob = named;
      files[*blob].push_back(word.substr(blob->size() + 1));
      continue;
    }
    std::error_code ignored;
    if (word.find('=') != std::string::npos && !std::filesystem::exists(word, ignored)) {
      fail<UsageError>("\"{}\" is no file, and names none of the net's inputs: {}", word,
                       printable(join(blobs, ", ")));
    }
    files[pairs_up ? *blob++ : *blob].push_back(word);
  }
  return files;
}

// Reads the files, and decides in which batches they go through the net.
class InferenceRunner {
 public:
  explicit InferenceRunner(const InferenceRequest& request)
      : request_(request), blobs_(request.blobs) {
    const caffe::NetSummary net = caffe::inspect(request.model, caffe::Phase::test, request.shapes);
    if (blobs_.empty()) blobs_ = net.outputs;
    if (blobs_.empty()) fail("the net has no output; name the blobs to read with --blobs");
    std::vector<std::string> names;
    for (const caffe::LayerSummary& layer : net.layers) {
      if (layer.type != "Input") continue;
      for (const auto& [name, shape] : layer.tops) {
        names.push_back(name);
        declared_[name] = shape.value_or(Shape());
      }
    }
    read_files(names);
    refuse_unused_options();
    batch_ = choose_batch();
  }

  Inference run(const DeviceInfo& device) const {
    const Shapes shapes = input_shapes(batch_);
    const auto predictor = explaining_shapes(shapes, [&] {
      const auto on_note = [](const std::string& text) { log(text); };
      return std::make_unique<caffe::Predictor>(request_.model, open_device(device),
                                                caffe::PredictionOptions{blobs_, shapes, on_note});
    });
    Inference inference = {
        {}, blobs_, batch_ ? in_batches(*predictor, *batch_) : at_once(*predictor)};
    for (int64_t i = 0; i < count(); ++i) inference.examples.push_back(inputs_[0].name_of(i));
    for (const auto& [blob, files] : files_) {
      inference.files.insert(inference.files.end(), files.begin(), files.end());
    }
    return inference;
  }

 private:
  int64_t count() const { return inputs_.empty() ? 0 : inputs_[0].count(); }

  void read_files(const std::vector<std::string>& names) {
    if (names.empty() && !request_.inputs.empty()) {
      fail("{} has no Input layer to put the files in; use the model's deploy.prototxt",
           printable(request_.model.path.string()));
    }
    files_ = files_by_blob(request_.inputs, names);
    for (const std::string& name : names) {
      if (!files_.contains(name)) {
        fail<UsageError>("the input \"{0}\" needs a file; add --input {0}=FILE", printable(name));
      }
      inputs_.emplace_back(name, declared_.at(name), files_.at(name),
                           inputs_.empty() ? request_.steps : data::Preprocessing());
    }
  }

  void refuse_unused_options() const {
    const data::Preprocessing& steps = request_.steps;
    if (inputs_.empty() && (steps.mean || steps.scale != 1 || request_.batch)) {
      throw UsageError(
          "--mean, --scale and --batch apply to the files of --input, and this net has a data "
          "layer instead; set transform_param and batch_size there");
    }
    if ((steps.rgb || !steps.resize.empty()) && (inputs_.empty() || !inputs_[0].has_images())) {
      throw UsageError(
          "--resize and --rgb apply to images for the net's first input, and there are none");
    }
    for (const auto& [name, shape] : request_.shapes) {
      if (declared_.contains(name)) continue;
      fail<UsageError>(R"(--shape changes the top of an Input layer, which "{}" is not)", name);
    }
  }

  Shapes input_shapes(std::optional<int64_t> batch) const {
    Shapes shapes;
    for (const InputFiles& input : inputs_) {
      Shape& shape = shapes[input.blob()] = input.shape();
      if (batch) shape.front() = *batch;
    }
    return shapes;
  }

  // Whether the net takes this batch, and each blob to read then has a row for each example.
  bool gives_rows(int64_t batch) const {
    Shapes blobs;
    try {
      const auto net = caffe::inspect(request_.model, caffe::Phase::test, input_shapes(batch));
      for (const caffe::LayerSummary& layer : net.layers) {
        for (const auto& [name, shape] : layer.tops) blobs[name] = shape.value_or(Shape());
      }
    } catch (const Error&) {
      return false;
    }
    return std::ranges::all_of(blobs_, [&](const std::string& name) {
      return !blobs[name].empty() && blobs[name].front() == batch;
    });
  }

  // None if all examples go in one pass.
  std::optional<int64_t> choose_batch() const {
    const auto is_divisible = [&](const InputFiles& input) {
      return !input.shape().empty() && input.count() == count();
    };
    if (inputs_.empty() || !std::ranges::all_of(inputs_, is_divisible)) return std::nullopt;
    const int64_t batch = request_.batch.value_or(declared_.at(inputs_[0].blob()).front());
    if (count() <= batch && gives_rows(count())) return std::nullopt;
    return gives_rows(batch) ? std::optional(batch) : std::nullopt;
  }

  // An input of an unexpected shape fails only in a later layer, so this adds the cause to the
  // error.
  template <typename Action>
  std::invoke_result_t<Action> explaining_shapes(const Shapes& shapes, const Action& action) const {
    for (const auto& [name, shape] : shapes) {
      const Shape& declared = declared_.at(name);
      if (shape.empty() || std::equal(shape.begin() + 1, shape.end(), declared.begin() + 1))
        continue;
      return with_context(fmt::format("with {} for the input \"{}\", which the net declares as {}",
                                      to_string(shape), name, to_string(declared)),
                          action);
    }
    return action();
  }

  std::vector<data::Array> at_once(caffe::Predictor& predictor) const {
    for (const InputFiles& input : inputs_) {
      predictor.write_input(input.blob(), input.read(0, input.count()));
    }
    return predictor.run();
  }

  std::vector<data::Array> in_batches(caffe::Predictor& predictor, int64_t batch) const {
    std::vector<data::Array> arrays(blobs_.size());
    for (int64_t first = 0; first < count(); first += batch) {
      for (const InputFiles& input : inputs_) {
        predictor.write_input(input.blob(), input.read(first, batch));
      }
      auto whole = arrays.begin();
      for (const data::Array& part : predictor.run()) {
        const int64_t used = std::ssize(part.values) / batch * std::min(batch, count() - first);
        whole->values.insert(whole->values.end(), part.values.begin(), part.values.begin() + used);
        whole->shape = part.shape;
        whole->shape.front() = count();
        ++whole;
      }
    }
    return arrays;
  }

  const InferenceRequest& request_;
  std::vector<std::string> blobs_;
  Shapes declared_;
  Files files_;
  std::vector<InputFiles> inputs_;
  std::optional<int64_t> batch_;
};

}  // namespace

Inference infer(const InferenceRequest& request, const DeviceInfo& device) {
  return InferenceRunner(request).run(device);
}

}  // namespace anygpu::cli
