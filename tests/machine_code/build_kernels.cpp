// Usage: build_kernels FILE...
// Has the GPU's driver compile the kernel in each file, and runs none. "== FILE" on standard error
// comes before what the driver prints about it.
#include "backends/built_in.h"
#include "backends/opencl/kernels/programs.h"
#include "device/choice.h"
#include "os/files.h"
#include "support/error.h"

int main(int argc, char** argv) {
  using namespace anygpu;
  try {
    const auto device = look_up_device("gpu", built_in_backends().devices());
    if (!device) fail("there is no GPU");
    const opencl::Queue queue(opencl::find_by_id(device->id));
    for (const char* file : std::span(argv, argc).subspan(1)) {
      fmt::print(stderr, "== {}\n", file);
      const auto program = opencl::build_from_source(queue, os::read_file(file));
      // This waits for a driver that compiles on other threads.
      const std::string name = std::filesystem::path(file).stem().string();
      opencl::group_limit_of(queue, opencl::create_kernel(queue, program.get(), name).get());
    }
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
