#include "bindings.h"

namespace ag::python {
namespace {

template <auto kMember>
auto of_device() {
  return [](const DeviceObject& self) { return (self.device.*kMember)(); };
}

void bind_device(nb::module_& module) {
  nb::class_<DeviceObject>(
      module, "Device",
      "An OpenCL or Vulkan device, or the CPU. `name` is auto, cpu, gpu, gpu:N, "
      "openclP:D, vulkanN, cudaN, or part of a device's name.")
      .def(
          "__init__", [](DeviceObject* self, const Device& name) { new (self) DeviceObject{name}; },
          "name"_a)
      .def_prop_ro("id", of_device<&Device::id>(), "The canonical name, such as `opencl0:0`.")
      .def_prop_ro("name", of_device<&Device::name>(), "The name of the hardware.")
      .def_prop_ro("is_gpu", of_device<&Device::is_gpu>(), "Whether it is a GPU.")
      .def_prop_ro("has_float64", of_device<&Device::has_float64>(), "Whether it supports float64.")
      .def_prop_ro("memory_bytes", of_device<&Device::memory_bytes>(), "The size of its memory.")
      .def_prop_ro("bytes_in_use", of_device<&Device::bytes_in_use>(),
                   "The memory that computed arrays occupy.")
      .def_prop_ro("peak_bytes", of_device<&Device::peak_bytes>(),
                   "The most memory that arrays and temporaries have occupied at once.")
      .def("synchronize", of_device<&Device::synchronize>(),
           "Waits for all work that has been started on this device.")
      .def("__str__", of_device<&Device::id>())
      .def("__repr__",
           [](const DeviceObject& self) { return "Device('" + self.device.id() + "')"; })
      .def("__hash__",
           [](const DeviceObject& self) { return nb::hash(nb::cast(self.device.id())); })
      .def(
          "__eq__",
          [](const DeviceObject& self, nb::handle other) {
            return nb::isinstance<DeviceObject>(other) &&
                   nb::inst_ptr<DeviceObject>(other)->device == self.device;
          },
          "other"_a.none())
      .def("__reduce__", [](const DeviceObject& self) -> nb::object {
        return nb::make_tuple(nb::type<DeviceObject>(), nb::make_tuple(self.device.id()));
      });
  module.def("devices", devices, "Lists the devices of this machine.");
  module.def("default_device", default_device,
             "Returns the device for new arrays: at first that in ANYGPU_DEVICE, or the best GPU.");
  module.def("set_default_device", set_default_device, "device"_a,
             "Chooses the device for new arrays.");
}

}  // namespace
}  // namespace ag::python

NB_MODULE(_core, module) {
  using namespace ag::python;
  nb::set_leak_warnings(false);
  module.attr("VERSION") = ANYGPU_VERSION;
  join_interpreter(module);
  bind_device(module);
  bind_array(module);
  bind_functions(module.def_submodule("functions"));
  bind_linalg(module.def_submodule("linalg"));
  bind_nn(module.def_submodule("nn"));
  bind_text(module.def_submodule("text"));
  bind_private(module.def_submodule("private"));
  bind_torch(module.def_submodule("torch"));
}
