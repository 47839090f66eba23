#include "backends/opencl/kernels/programs.h"

#include "backends/opencl/driver/properties.h"
#include "codegen/opencl_c/matrices.h"
#include "codegen/opencl_c/warpgroups.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

Handle<cl_program> built(const Queue& queue, Handle<cl_program> program, bool is_xmx = false) {
  // Attention on Intel's matrix units would spill with the usual 128 registers.
  const std::string options =
      build_options(queue) + (is_xmx ? " -cl-intel-256-GRF-per-thread" : "");
  cl_device_id device = queue.device();
  try {
    api().clBuildProgram(program.get(), 1U, &device, options.c_str(), nullptr, nullptr);
  } catch (const Error& error) {
    fail("{}{}", error.what(), log_of(queue, program.get()));
  }
  return program;
}

}  // namespace

// No warnings, which some drivers print to the terminal. No fast-math, which gives NaN on one
// driver and not on the next. Without the macro, kernels correct their quotients and roots.
std::string build_options(const Queue& queue) {
  if (!can_round_division(queue.device())) return "-w";
  return "-w -cl-fp32-correctly-rounded-divide-sqrt -DDRIVER_ROUNDS_DIVISION";
}

Handle<cl_program> build_from_source(const Queue& queue, const std::string& source) {
  const char* text = source.c_str();
  Handle<cl_program> program = built(
      queue,
      Handle<cl_program>(api().clCreateProgramWithSource(queue.context(), 1U, &text, nullptr)),
      queue.has_xmx() && codegen::opencl_c::uses_xmx(source));
  if (source.find(codegen::opencl_c::kHiddenStart) == std::string::npos) return program;
  const std::string binary = binary_of(program.get());
  const std::optional<std::string> enabled = codegen::opencl_c::with_warpgroups_enabled(binary);
  return enabled ? build_from_binary(queue, *enabled) : std::move(program);
}

Handle<cl_program> build_from_binary(const Queue& queue, const std::string& binary) {
  cl_device_id device = queue.device();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const size_t size = binary.size();
  return built(queue, Handle<cl_program>(api().clCreateProgramWithBinary(
                          queue.context(), 1U, &device, &size, &bytes, nullptr)));
}

std::string binary_of(cl_program program) {
  const auto ask = [&](cl_program_info name, auto& answer) {
    return api().clGetProgramInfo.unchecked(program, name, sizeof answer, &answer, nullptr) ==
           CL_SUCCESS;
  };
  size_t size = 0;
  if (!ask(CL_PROGRAM_BINARY_SIZES, size) || size == 0) return {};
  std::string binary(size, '\0');
  char* bytes = binary.data();
  return ask(CL_PROGRAM_BINARIES, bytes) ? binary : std::string();
}

std::string log_of(const Queue& queue, cl_program program) {
  try {
    const std::string log =
        trimmed(query_all<std::string>(api().clGetProgramBuildInfo, program, queue.device(),
                                       cl_program_build_info{CL_PROGRAM_BUILD_LOG}));
    return log.empty() ? log : "\nThe driver's log:\n" + log;
  } catch (const Error& error) {
    return fmt::format("\nThe driver gives no log: {}", error.what());
  }
}

Handle<cl_kernel> create_kernel(const Queue& queue, cl_program program, const std::string& name) {
  try {
    return Handle<cl_kernel>(api().clCreateKernel(program, name.c_str()));
  } catch (const Error& error) {
    fail("{}{}", error.what(), log_of(queue, program));
  }
}

int64_t group_limit_of(const Queue& queue, cl_kernel kernel) {
  return static_cast<int64_t>(query<size_t>(api().clGetKernelWorkGroupInfo, kernel, queue.device(),
                                            cl_kernel_work_group_info{CL_KERNEL_WORK_GROUP_SIZE}));
}

}  // namespace anygpu::opencl
