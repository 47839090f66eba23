// anygpu._pycaffe is a module of its own, so that only programs that import caffe load protobuf and
// the libraries for Caffe's data. Like pycaffe it keeps Python's lock, and so needs no other.
#include <google/protobuf/descriptor.pb.h>
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "caffe/interactive/solver.h"
#include "data/formats/user_files.h"
#include "device/driver_task.h"
#include "os/process.h"
#include "runtime/devices.h"
#include "support/error.h"
#include "support/printable.h"
#include "support/warning.h"

namespace nb = nanobind;
using nb::literals::operator""_a;

namespace anygpu::caffe::interactive {
namespace {

namespace fs = std::filesystem;

bool is_forked = false;

// The threads of drivers and devices do not survive a fork.
struct ForkCheck {
  ForkCheck() {
    if (!is_forked) return;
    fail(
        "this process was forked from one that had made a net, and cannot run one. Start it anew "
        "instead, with multiprocessing.get_context(\"spawn\")");
  }
};
using Unforked = nb::call_guard<ForkCheck>;

nb::bytes serialized(const google::protobuf::Message& message) {
  const std::string bytes = message.SerializeAsString();
  return nb::bytes(bytes.data(), bytes.size());
}

// The array keeps the values alive, and counts as a view of them.
auto numpy_view(SyncedArray& array) {
  auto values = std::make_unique<SyncedArray::HostValues>(array.host());
  float* first = (*values)->data();
  const nb::capsule owner(values.release(), [](void* held) noexcept {
    delete static_cast<SyncedArray::HostValues*>(held);
  });
  const std::vector<size_t> shape(array.shape().begin(), array.shape().end());
  return nb::ndarray<nb::numpy, float>(first, shape.size(), shape.data(), owner);
}

// Calls an object that has the methods of HostLayer.
class PythonLayer final : public HostLayer {
 public:
  explicit PythonLayer(nb::object layer) : layer_(std::move(layer)) {}

  Blobs parameters() override { return nb::cast<Blobs>(layer_.attr("parameters")()); }
  void reshape() override { layer_.attr("reshape")(); }
  void forward() override { layer_.attr("forward")(); }
  void backward(const std::vector<bool>& propagate_down) override {
    layer_.attr("backward")(propagate_down);
  }

  const nb::object& object() const { return layer_; }

 private:
  nb::object layer_;
};

NetOptions net_options(const DeviceSettings& settings, int64_t seed, const nb::callable& make_layer,
                       const nb::callable& log) {
  const auto factory = [make_layer](const proto::LayerParameter& options, const Blobs& bottoms,
                                    const Blobs& tops) {
    return std::make_shared<PythonLayer>(make_layer(serialized(options), bottoms, tops));
  };
  return {settings, seed, factory, [log](const std::string& line) { log(printable(line)); }};
}

SolverCallbacks solver_callbacks(std::function<void()> on_start, std::function<void()> on_ready) {
  const auto poll = [] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  return {poll, std::move(on_start), std::move(on_ready)};
}

// Each file comes after those that it imports.
void add_schema(const google::protobuf::FileDescriptor& file,
                google::protobuf::FileDescriptorSet& files) {
  const auto is_it = [&](const auto& other) { return other.name() == file.name(); };
  if (std::any_of(files.file().begin(), files.file().end(), is_it)) return;
  for (int i = 0; i < file.dependency_count(); ++i) add_schema(*file.dependency(i), files);
  file.CopyTo(files.add_file());
}

DeviceSettings open_settings(const std::string& name, const std::string& precision) {
  const Selection selection = select_device(name);
  for (const std::string& warning : selection.warnings) warn(warning);
  if (!selection.reason.empty()) inform("Using the cpu device, because " + selection.reason);
  static std::map<std::string, std::weak_ptr<Device>> opened;
  if (opened.empty()) os::call_after_fork([] { is_forked = true; });
  std::shared_ptr<Device> device = opened[selection.device.id].lock();
  if (!device) opened[selection.device.id] = device = open_device(selection.device);
  return {device, parse_precision("the precision", precision)};
}

void bind_devices(nb::module_& module) {
  nb::class_<DeviceSettings>(module, "DeviceSettings")
      .def(nb::new_(&open_settings), "device"_a, "precision"_a, Unforked())
      .def("describe", [](const DeviceSettings& self) { return describe(self.device->info()); })
      .def("finish", [](const DeviceSettings& self) {
        if (!is_forked) self.device->finish();
      });
  module.def("gpu_count",
             [] { return std::ranges::count(list_devices(), DeviceKind::gpu, &DeviceInfo::kind); });
  module.def("set_helper_program", set_helper_program);
  module.def("is_any_driver_loaded", is_any_driver_loaded);
  module.def("note_driver_loaded", note_driver_loaded);
}

void bind_blob(nb::module_& module) {
  nb::class_<Blob>(module, "Blob")
      .def(nb::new_([](const Shape& shape) { return std::make_shared<Blob>(shape); }))
      .def_prop_ro("shape", &Blob::shape)
      .def_ro("loss_weight", &Blob::loss_weight)
      .def("reshape", &Blob::reshape)
      .def("watch", [](const Blob& self) { self.data->watch(); })
      .def("data", [](const Blob& self) { return numpy_view(*self.data); })
      .def("diff", [](const Blob& self) { return numpy_view(self.fitted_diff()); });
}

template <auto kMember>
auto of_structure() {
  return [](const Net& self) { return self.structure().*kMember; };
}

template <auto kMember>
auto of_node() {
  return [](const Net& self, int index) { return self.structure().nodes.at(index).*kMember; };
}

void bind_net(nb::module_& module) {
  const auto read = [](const fs::path& path, bool is_training, int level,
                       const std::vector<std::string>& stages, const NetOptions& options) {
    const Phase phase = is_training ? Phase::train : Phase::test;
    return std::make_shared<Net>(read_net({path, {}, level, stages}, phase), options);
  };
  const auto python_layer = [](const Net& self, int index) {
    const auto* layer = dynamic_cast<PythonLayer*>(self.structure().nodes.at(index).host.get());
    return layer != nullptr ? layer->object() : nb::none();
  };
  const auto set_hook = [](Net& self, const std::function<void(bool, bool, int)>& hook) {
    self.set_hook([hook](const Action& action, bool is_done) {
      hook(action.kind == Action::Kind::forward, is_done, action.layer);
    });
  };
  const auto layer = [](const Net& self, int index) -> const proto::LayerParameter& {
    return *self.structure().net.layers.at(index).options;
  };
  nb::class_<NetOptions>(module, "NetOptions").def(nb::new_(&net_options));
  nb::class_<Net>(module, "Net")
      .def(nb::new_(read), Unforked())
      .def_prop_ro("name", [](const Net& self) { return self.structure().net.name; })
      .def_prop_ro("layer_count", &Net::layer_count)
      .def_prop_ro("blobs", of_structure<&Structure::blobs>())
      .def_prop_ro("blob_names", of_structure<&Structure::blob_names>())
      .def_prop_ro("inputs", of_structure<&Structure::inputs>())
      .def_prop_ro("outputs", of_structure<&Structure::outputs>())
      .def("layer_name", [=](const Net& self, int index) { return layer(self, index).name(); })
      .def("layer_type", [=](const Net& self, int index) { return layer(self, index).type(); })
      .def("bottom_ids", of_node<&Node::bottom_ids>())
      .def("top_ids", of_node<&Node::top_ids>())
      .def("parameters", of_node<&Node::parameters>())
      .def("python_layer", python_layer)
      .def("set_hook", set_hook)
      .def("set_seed", [](Net& self, uint32_t seed) { self.restart_random_numbers(seed); })
      .def("move_to", &Net::move_to, Unforked())
      .def("forward", &Net::forward)
      .def("backward", &Net::backward)
      .def("reshape", &Net::reshape)
      .def("clear_parameter_diffs", &Net::clear_parameter_diffs)
      .def("load", &Net::load, Unforked())
      .def(
          "save", [](Net& self, const fs::path& path) { self.save(path); }, Unforked())
      .def("save_hdf5", &Net::save_hdf5, Unforked())
      .def("share_with", &Net::share_with)
      .def("share_parameter", &Net::share_parameter);
}

void bind_solver(nb::module_& module) {
  using Callback = std::function<void()>;
  const auto read = [](const fs::path& path, const std::optional<std::string>& type,
                       const NetOptions& options) {
    SolverDefinition definition(data::read_text_file(path), path.string(), type);
    return std::make_shared<Solver>(std::move(definition), options);
  };
  const auto step = [](Solver& self, int iterations, Callback on_start, Callback on_ready) {
    self.step(iterations, solver_callbacks(std::move(on_start), std::move(on_ready)));
  };
  const auto solve = [](Solver& self, Callback on_start, Callback on_ready) {
    self.solve(solver_callbacks(std::move(on_start), std::move(on_ready)));
  };
  nb::class_<Solver>(module, "Solver")
      .def(nb::new_(read), "path"_a, "type"_a.none(), "options"_a, Unforked())
      .def_prop_ro("net", &Solver::net)
      .def_prop_ro("test_nets", &Solver::test_nets)
      .def_prop_rw("iteration", &Solver::iteration, &Solver::set_iteration)
      .def_prop_ro("rate", &Solver::rate)
      .def("options", [](const Solver& self) { return serialized(self.options()); })
      .def("set_base_rate", &Solver::set_base_rate)
      .def("move_to", &Solver::move_to, Unforked())
      .def("step", step, "iterations"_a, "on_start"_a.none(), "on_gradients_ready"_a.none())
      .def("solve", solve, "on_start"_a.none(), "on_gradients_ready"_a.none())
      .def("apply_update", &Solver::apply_update)
      .def("snapshot", &Solver::snapshot, Unforked())
      .def("restore", &Solver::restore, Unforked());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const TooLarge& error) {
    PyErr_SetString(PyExc_MemoryError, error.what());
  } catch (const Error& error) {
    const nb::object kind = nb::module_::import_("anygpu._core").attr("Error");
    PyErr_SetString(kind.ptr(), printable_message(error.what()).c_str());
  }
}

}  // namespace
}  // namespace anygpu::caffe::interactive

NB_MODULE(_pycaffe, module) {
  using namespace anygpu::caffe::interactive;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  bind_devices(module);
  bind_blob(module);
  bind_net(module);
  bind_solver(module);
  module.def("layer_types", layer_type_names);
  module.def("schema", [] {
    google::protobuf::FileDescriptorSet files;
    add_schema(*anygpu::caffe::proto::SolverParameter::descriptor()->file(), files);
    return serialized(files);
  });
}
