// Usage: build_shaders FILE...
// Has vulkan0's driver compile the kernel in each file, and runs none. "== FILE" on standard error
// comes before what the driver prints about it.
#include "backends/vulkan/driver/discovery.h"
#include "backends/vulkan/kernels/pipeline_library.h"
#include "os/files.h"
#include "support/error.h"

int main(int argc, char** argv) {
  using namespace anygpu;
  try {
    const vulkan::Context context(vulkan::find_by_id("vulkan0"));
    const int subgroup_size = context.physical().listed.info.matrix_unit.subgroup_size;
    for (const char* file : std::span(argv, argc).subspan(1)) {
      fmt::print(stderr, "== {}\n", file);
      const std::string source =
          codegen::glsl::prelude(context.physical().features) + os::read_file(file);
      const bool has_matrices = source.find("multiply_matrices") != std::string::npos;
      create_pipeline(context, vulkan::compile_glsl(source), has_matrices ? subgroup_size : 0,
                      nullptr);
    }
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
