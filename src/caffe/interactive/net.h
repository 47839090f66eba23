// A net as pycaffe has it: any range of its layers can run, and any blob can be read or written.
#pragma once

#include "caffe/interactive/executor.h"
#include "caffe/interactive/structure.h"
#include "caffe/net/weights.h"

namespace anygpu::caffe::interactive {

// Where and how a net runs.
struct DeviceSettings {
  std::shared_ptr<Device> device;
  Precision precision = Precision::fp32;

  bool operator==(const DeviceSettings&) const = default;
};

struct NetOptions {
  DeviceSettings settings;
  int64_t seed = -1;  // negative for a random one
  HostLayerFactory make_host_layer = {};
  std::function<void(const std::string&)> log = {};
};

class Net : NonCopyable {
 public:
  // Is told of each layer's pass, before it and after it.
  using Hook = std::function<void(const Action& action, bool is_done)>;
  // Traces the actions that belong to no layer.
  using ActionTracer = std::function<void(Tracer& tracer, Action::Kind kind)>;

  // It shares the parameters of `trained`, by the layers' names.
  Net(const NetDefinition& definition, const NetOptions& options, const Net* trained = nullptr);

  const Structure& structure() const { return structure_; }
  int layer_count() const { return static_cast<int>(structure_.nodes.size()); }

  // Blobs follow when they are next used.
  void move_to(const DeviceSettings& settings);
  void restart_random_numbers(uint32_t seed, uint32_t passes = 0);
  void set_hook(Hook hook) { hook_ = std::move(hook); }

  // Both ends are included. A backward pass adds to the diffs of parameters.
  void forward(int first, int last);
  void backward(int first, int last);
  void reshape();
  void clear_parameter_diffs();

  void load(const std::filesystem::path& path);
  void save(const std::filesystem::path& path, const ParameterTensors& diffs = {});
  void save_hdf5(const std::filesystem::path& path);
  void share_with(const Net& other);
  void share_parameter(int layer, int index, const Blob& source);

  // The rest is for a solver. Unlike the above, run() and zero_diffs() leave views stale.
  Actions forward_actions(int first, int last) const;
  Actions backward_actions(int first, int last) const;
  void run(const Actions& actions, const ActionTracer& trace_other = {});
  void zero_diffs();
  void refresh_views() const;
  void forget_graphs() { executor_.emplace(*workspace_); }

  Workspace& workspace() { return *workspace_; }

  // Has each Parameter name the tensor that `tensor_of` gives for its blob's data.
  const caffe::Net& located(const std::function<Tensor(const Array&)>& tensor_of);
  // Likewise, with the newest values in those tensors.
  const caffe::Net& uploaded();

  // Both wait for the device.
  std::vector<Output> outputs() const;
  float loss() const;

 private:
  void check_range(int first, int last) const;
  void run_on_device(const Actions& actions, const ActionTracer& trace_other);
  void run_on_host(const Action& action);

  std::unique_ptr<Workspace> workspace_;
  Structure structure_;
  std::optional<Executor> executor_;
  Hook hook_;
};

}  // namespace anygpu::caffe::interactive
