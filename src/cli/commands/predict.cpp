// The predict command, and Caffe's classification example, which is one way to call it.
#include <algorithm>
#include <map>

#include "caffe/run/prediction.h"
#include "cli/commands/commands.h"
#include "cli/flags/values.h"
#include "cli/output/console.h"
#include "cli/output/json_results.h"
#include "cli/output/ranking.h"
#include "data/formats/npy.h"
#include "os/file_names.h"
#include "os/files.h"
#include "os/outputs.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

namespace fs = std::filesystem;

constexpr int kDefaultTop = 5;

data::Array read_mean(const std::string& flag) {
  std::error_code ignored;
  const bool is_numbers = flag.find_first_not_of("0123456789+-.,eE ") == std::string::npos;
  if (!is_numbers || fs::exists(flag, ignored)) {
    return data::is_npy(os::read_file(flag)) ? data::read_npy(flag) : caffe::read_blob_file(flag);
  }
  data::Array mean;
  for (const std::string& part : split(flag, ','))
    mean.values.push_back(parse_real("--mean", part));
  mean.shape = {std::ssize(mean.values)};
  return mean;
}

data::Preprocessing steps_of(const PredictArguments& arguments) {
  data::Preprocessing steps;
  if (!arguments.resize.empty()) {
    steps.resize = parse_dimensions("--resize", arguments.resize);
    if (steps.resize.size() > 2) throw UsageError("--resize takes a side, or HEIGHTxWIDTH");
    steps.resize = {steps.resize.front(), steps.resize.back()};
  }
  steps.rgb = arguments.rgb;
  if (!arguments.mean.empty()) steps.mean = read_mean(arguments.mean);
  if (!arguments.scale.empty()) steps.scale = parse_real("--scale", arguments.scale);
  return steps;
}

// A slash in a blob's name makes a folder, but the name must not lead out of `folder`.
fs::path file_of(const fs::path& folder, const std::string& blob) {
  const fs::path name = os::legal_path(printable(blob)) + ".npy";
  fs::path path = folder;
  for (const fs::path& part : name.relative_path()) path /= part == ".." ? "__" : part;
  return path;
}

// The outputs' names come from the net, so they are known only after the inputs have been read.
void check_outputs(const Inference& inference, const PredictArguments& arguments) {
  std::map<std::string, std::string> blobs;
  for (const std::string& blob : inference.blobs) {
    const fs::path path = file_of(arguments.output, blob).lexically_normal();
    if (const std::string& other = blobs.emplace(os::path_key(path), blob).first->second;
        other != blob) {
      fail(R"(the blobs "{}" and "{}" would both be saved as "{}"; choose one with --blobs)", other,
           blob, path.string());
    }
    os::declare_output(path);
  }
  std::ranges::for_each(inference.files, os::check_input);
  std::ranges::for_each(arguments.model.weights, os::check_input);
  os::check_input(arguments.model.path);
  for (const std::string& path : {arguments.mean, arguments.labels}) os::check_input(path);
}

void write_arrays(const Inference& inference, const fs::path& folder) {
  for (size_t i = 0; i < inference.blobs.size(); ++i) {
    const fs::path path = file_of(folder, inference.blobs[i]);
    os::create_folders(path.parent_path());
    os::write_file_atomically(path, data::encode_npy(inference.arrays[i]));
    log(fmt::format("Wrote {}, of the shape {}", path.string(),
                    to_string(inference.arrays[i].shape)));
  }
}

std::string rankings_text(const std::vector<Ranking>& rankings, bool names_blobs) {
  std::string text;
  for (const auto& [example, blob, classes] : rankings) {
    text += printable(names_blobs ? fmt::format("{}: {}", example, blob) : example) + '\n';
    for (const auto& [index, label, score] : classes) {
      text += fmt::format("{:10.4f}  {}{}{}\n", score, index, label.empty() ? "" : "  ", label);
    }
  }
  return text;
}

std::string other_blobs_text(const Inference& inference) {
  std::string text;
  for (size_t i = 0; i < inference.blobs.size(); ++i) {
    const data::Array& array = inference.arrays[i];
    if (holds_scores(array, inference)) continue;
    const std::string name = printable(inference.blobs[i]);
    text += array.values.size() == 1 ? fmt::format("{} = {:g}\n", name, array.values[0])
                                     : fmt::format("{} has the shape {}; --output DIR saves it\n",
                                                   name, to_string(array.shape));
  }
  return text;
}

}  // namespace

void run_predict(const PredictArguments& arguments) {
  const InferenceRequest request = {arguments.model,     arguments.inputs,
                                    steps_of(arguments), parse_shapes(arguments.shapes),
                                    arguments.batch,     split(arguments.blobs, ',')};
  std::vector<std::string> labels;
  if (!arguments.labels.empty()) labels = read_labels(arguments.labels);
  const DeviceChoice choice = choose_device(arguments.device);
  log(choice.announcement);
  const bool saves = !arguments.output.empty();
  if (saves) os::create_folders(arguments.output);

  const Inference inference = infer(request, choice.device);
  if (saves) {
    check_outputs(inference, arguments);
    write_arrays(inference, arguments.output);
  }
  if (saves && labels.empty() && !arguments.top && !arguments.json) return;
  const std::vector<Ranking> rankings =
      rank_classes(inference, labels, arguments.top.value_or(kDefaultTop));
  if (arguments.json) return print_result(prediction_json(choice.device, inference, rankings));
  print_result(rankings_text(rankings, inference.blobs.size() > 1) +
               (saves ? "" : other_blobs_text(inference)));
}

void run_classification(const ClassificationArguments& arguments) {
  InferenceRequest request = {arguments.model, {arguments.image}, {}};
  request.steps.mean = data::channel_means(caffe::read_blob_file(arguments.mean));
  request.steps.applies_orientation = false;  // Caffe's example reads the image as it is stored.
  const std::vector<std::string> labels = read_labels(arguments.labels);
  const DeviceChoice choice = choose_device(arguments.device);
  log(choice.announcement);

  std::string text =
      fmt::format("---------- Prediction for {} ----------\n", printable(arguments.image));
  for (const Ranking& ranking : rank_classes(infer(request, choice.device), labels, kDefaultTop)) {
    for (const RankedClass& each : ranking.classes) {
      if (!each.label.empty()) text += fmt::format("{:.4f} - \"{}\"\n", each.score, each.label);
    }
  }
  print_result(text);
}

}  // namespace anygpu::cli
