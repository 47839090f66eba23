// anygpu._summary is a module of its own, so that only programs that write for TensorBoard load
// libprotobuf. Messages are passed serialized, because Python's protobuf is a separate library.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "summary/event.pb.h"
#include "summary/event_writer.h"
#include "support/error.h"

namespace nb = nanobind;

namespace anygpu::summary {
namespace {

void write_serialized(EventWriter& writer, const nb::bytes& serialized) {
  proto::Event event;
  if (!event.ParseFromString(std::string(serialized.c_str(), serialized.size()))) {
    throw nb::value_error("the bytes are not a TensorBoard event");
  }
  writer.write(std::move(event));
}

nb::bytes serialized_histogram(const nb::ndarray<const float, nb::c_contig, nb::device::cpu>& x,
                               int most_buckets) {
  const std::string bytes = histogram_of({x.data(), x.size()}, most_buckets).SerializeAsString();
  return nb::bytes(bytes.data(), bytes.size());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    PyErr_SetString(nb::module_::import_("anygpu._core").attr("Error").ptr(), error.what());
  }
}

}  // namespace
}  // namespace anygpu::summary

NB_MODULE(_summary, module) {
  using namespace anygpu::summary;
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  nb::class_<EventWriter>(module, "EventWriter")
      .def(nb::init<std::filesystem::path, std::optional<int64_t>, std::string>(),
           nb::arg("folder"), nb::arg("first_step").none(), nb::arg("name_suffix"))
      .def("write", write_serialized);
  module.def("histogram", serialized_histogram);
}
