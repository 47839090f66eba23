#include "caffe/run/prediction.h"

#include <algorithm>

#include "caffe/io/blobs.h"
#include "caffe/io/net_definition.h"
#include "caffe/io/proto_files.h"
#include "caffe/net/pass.h"
#include "caffe/net/weights.h"
#include "caffe/run/memory_budget.h"
#include "support/error.h"
#include "support/spelling.h"

namespace anygpu::caffe {
namespace {

// Returns whether a shape has changed.
bool reshape_inputs(proto::LayerParameter& layer, const std::map<std::string, Shape>& shapes) {
  auto& declared = *layer.mutable_input_param()->mutable_shape();
  if (declared.size() == 1) {
    const proto::BlobShape for_all = declared[0];
    while (declared.size() < layer.top_size()) *declared.Add() = for_all;
  }
  bool has_changed = false;
  for (int top = 0; top < std::min(layer.top_size(), declared.size()); ++top) {
    const auto shape = shapes.find(layer.top(top));
    if (shape == shapes.end()) continue;
    has_changed |= !std::ranges::equal(declared[top].dim(), shape->second);
    declared[top].clear_dim();
    declared[top].mutable_dim()->Add(shape->second.begin(), shape->second.end());
  }
  return has_changed;
}

const Blob& find_blob(const Net& net, const std::string& name) {
  if (const auto found = net.blobs.find(name); found != net.blobs.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(net.blobs.size());
  for (const auto& [known, blob] : net.blobs) names.push_back(known);
  const std::optional<std::string> nearest = nearest_spelling(name, names);
  fail("the net has no blob \"{}\". {}", name,
       nearest ? fmt::format("The nearest is \"{}\"", *nearest) : "`anygpu inspect` lists them");
}

}  // namespace

struct Predictor::Job {
  Job(Workspace& workspace, const NetDefinition& definition, const std::vector<std::string>& names)
      : net(build_net(definition, workspace)), recorder(workspace.arena, Recorder::Keep::latest) {
    for (const std::string& name : names) blobs.push_back(find_blob(net, name));
    recorder.record(blobs);
    pass.emplace(net, workspace, Work{recorder.assignments()});
  }

  Net net;
  std::vector<Blob> blobs;
  Recorder recorder;
  std::optional<Pass> pass;
};

Predictor::Predictor(const Model& model, const std::shared_ptr<Device>& device,
                     const PredictionOptions& options)
    : workspace_(std::make_unique<Workspace>(device)) {
  workspace_->precision = model.precision;
  workspace_->on_note = options.on_note;
  NetDefinition definition = read_net(model, Phase::test);
  for (LayerDefinition& layer : definition.layers) {
    if (layer.options.type() == "Input" && reshape_inputs(layer.options, options.input_shapes)) {
      device->shape_history().expect_changes();
    }
  }
  job_ = plan_job<Job>(*workspace_, model.memory_limit, definition, options.blobs);
  load_trained_weights(model.weights, job_->net, *workspace_, options.blobs);
  workspace_->load_graphs();
}

Predictor::~Predictor() = default;

void Predictor::write_input(const std::string& blob, const std::vector<float>& values) {
  job_->net.inputs.at(blob).write(values);
}

std::vector<data::Array> Predictor::run() {
  job_->pass->run();
  std::vector<data::Array> arrays;
  arrays.reserve(job_->blobs.size());
  for (const Blob& blob : job_->blobs) {
    arrays.push_back({blob.value.shape(), job_->recorder.read(blob.value)});
  }
  return arrays;
}

data::Array read_blob_file(const std::filesystem::path& path) {
  proto::BlobProto blob;
  read_binary(path, "a .binaryproto file", blob);
  return with_context(path.string(), [&] {
    const Shape shape = shape_of(blob);
    return data::Array{shape, values_of(blob, shape)};
  });
}

}  // namespace anygpu::caffe
