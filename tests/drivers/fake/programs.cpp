// The compiler. A binary is the driver's version and the source, since PoCL has its own cache.
#include <algorithm>
#include <regex>
#include <string_view>

#include "objects.h"

namespace fake {
namespace {

constexpr const char* kKernelStart = "\nkernel ";
constexpr int kLogLines = 300;

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

std::vector<std::string> kernels_in(const std::string& program) {
  const std::string source = "\n" + program;
  std::vector<std::string> kernels;
  for (size_t start = source.find(kKernelStart); start != std::string::npos;) {
    const size_t end = source.find(kKernelStart, start + 1);
    kernels.push_back(source.substr(start, end - start));
    start = end;
  }
  return kernels;
}

std::string name_of(const std::string& kernel) {
  const size_t start = kernel.find("void ") + std::strlen("void ");
  return kernel.substr(start, kernel.find('(', start) - start);
}

size_t buffer_count_of(const std::string& kernel) {
  const std::string_view head = std::string_view(kernel).substr(0, kernel.find('{'));
  return std::count(head.begin(), head.end(), '*');
}

// Why the device's compiler would not take this, or nothing.
std::string objection_to(const Settings& device, const std::string& source,
                         const std::string& options) {
  static const std::regex later_language(R"(\b(static|inline|template)\b)");
  static const std::regex other_precision(
      R"(\bdouble\d*\b|cl_khr_fp(16|64)|\b\d+(\.\d*(e[-+]?\d+)?|e[-+]?\d+)(?![\w.]))");
  static const std::regex standard(R"(-cl-std=CL(\S+))");
  std::smatch found;
  const std::string version = device.text("c_version");
  if ((std::regex_search(options, found, standard) && found.str(1) > version) ||
      (version == "1.1" && std::regex_search(source, found, later_language)) ||
      (device.number("fp64") == 0 && std::regex_search(source, found, other_precision))) {
    return "error: this device does not support '" + found.str() + "'";
  }
  for (const std::string& kernel : kernels_in(source)) {
    if (is_refused(device, kernel, "build")) return "error: cannot select in " + name_of(kernel);
  }
  return "";
}

// The line that matters comes last, where a caller with a fixed buffer loses it.
std::string long_log(const std::string& last_line) {
  std::string log;
  for (int i = 0; i < kLogLines; ++i) log += "note: pass " + std::to_string(i) + " done\n";
  return log + last_line;
}

// Mathematics that overflows as that of some drivers does.
std::string fragile_math(const std::string& options) {
  std::string macros = "#undef tanh\n#define tanh(x) ((exp(2 * (x)) - 1) / (exp(2 * (x)) + 1))\n";
  if (contains(options, "-math")) macros += "#undef exp\n#define exp(x) ((x) * NAN)\n";
  return macros;
}

cl_program new_program(cl_context context, Program fields, cl_int* status) {
  const char* text = fields.source.c_str();
  return wrap(pocl().clCreateProgramWithSource(object(context).real, 1, &text, nullptr, status),
              object(context).card, std::move(fields));
}

void replace_source(Program& program, const std::string& source) {
  cl_context context = nullptr;
  pocl().clGetProgramInfo(program.real, CL_PROGRAM_CONTEXT, sizeof(cl_context), &context, nullptr);
  pocl().clReleaseProgram(program.real);
  const char* text = source.c_str();
  program.real = pocl().clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
}

}  // namespace

bool is_refused(const Settings& device, const std::string& source, const std::string& point) {
  if (point != (device.has("refuse_at") ? device.text("refuse_at") : "build")) return false;
  return device.exceeds("longest_kernel", source.size()) ||
         device.exceeds("buffers", buffer_count_of(source)) ||
         (device.has("refuse") && contains(source, device.text("refuse")));
}

size_t group_limit_of(const Kernel& kernel) {
  const Settings& device = kernel.card->is;
  if (device.has("barrier_group") && contains(kernel.source, "barrier(")) {
    return device.number("barrier_group");
  }
  return device.number(device.has("kernel_group") ? "kernel_group" : "group");
}

}  // namespace fake

using namespace fake;

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* lengths, cl_int* status) {
  Program program;
  for (cl_uint i = 0; i < count; ++i) {
    const bool has_length = lengths != nullptr && lengths[i] > 0;
    program.source.append(texts[i], has_length ? lengths[i] : std::strlen(texts[i]));
  }
  return new_program(context, std::move(program), status);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint /*count*/,
                                     const cl_device_id* /*devices*/, const size_t* lengths,
                                     const unsigned char** binaries, cl_int* /*statuses*/,
                                     cl_int* status) {
  const std::string binary(reinterpret_cast<const char*>(binaries[0]), lengths[0]);
  const size_t line_end = binary.find('\n');
  if (settings().has("refuse_binaries") || line_end == std::string::npos) {
    return refuse(status, CL_INVALID_BINARY);
  }
  Program program;
  program.source = binary.substr(line_end + 1);
  program.from_binary = true;
  program.stale = binary.substr(0, line_end) != settings().text("driver");
  return new_program(context, std::move(program), status);
}

cl_int clBuildProgram(cl_program handle, cl_uint /*count*/, const cl_device_id* /*devices*/,
                      const char* given_options, void (* /*notify*/)(cl_program, void*),
                      void* /*data*/) {
  auto& program = as<Program>(handle);
  const Settings& device = program.card->is;
  std::string options = given_options != nullptr ? given_options : "";
  for (const std::string& kernel : kernels_in(program.source)) {
    note((program.from_binary ? "load " : "compile ") + name_of(kernel));
  }
  if (const std::string objection = objection_to(device, program.source, options);
      !objection.empty()) {
    program.log = long_log(objection);
    return CL_BUILD_PROGRAM_FAILURE;
  }
  if (device.has("fragile_math")) replace_source(program, fragile_math(options) + program.source);
  if (!contains(options, "-cl-std=")) options += " -cl-std=CL" + device.text("c_version");
  return pocl().clBuildProgram(program.real, 0, nullptr, options.c_str(), nullptr, nullptr);
}

cl_int clGetProgramBuildInfo(cl_program handle, cl_device_id /*device*/, cl_program_build_info name,
                             size_t room, void* out, size_t* size) {
  const auto& program = as<Program>(handle);
  if (name == CL_PROGRAM_BUILD_LOG && !program.log.empty()) {
    return Reply{room, out, size}.text(program.log);
  }
  return pocl().clGetProgramBuildInfo(program.real, pocl_device(), name, room, out, size);
}

cl_int clGetProgramInfo(cl_program handle, cl_program_info name, size_t room, void* out,
                        size_t* size) {
  const std::string binary = settings().text("driver") + '\n' + as<Program>(handle).source;
  if (name == CL_PROGRAM_BINARY_SIZES) return Reply{room, out, size}.value(binary.size());
  if (name != CL_PROGRAM_BINARIES || room < sizeof(char*)) return CL_INVALID_VALUE;
  binary.copy(*static_cast<char**>(out), binary.size());
  return CL_SUCCESS;
}

cl_kernel clCreateKernel(cl_program handle, const char* name, cl_int* status) {
  auto& program = as<Program>(handle);
  Kernel kernel;
  kernel.name = name;
  kernel.stale = program.stale;
  for (const std::string& source : kernels_in(program.source)) {
    if (name_of(source) == name) kernel.source = source;
  }
  if (is_refused(program.card->is, kernel.source, "kernel")) {
    program.log = long_log("error: cannot link " + kernel.name);
    return refuse(status, CL_INVALID_PROGRAM_EXECUTABLE);
  }
  if (is_refused(program.card->is, kernel.source, "launch")) {
    program.log = long_log("warning: out of registers in " + kernel.name);
  }
  return wrap(pocl().clCreateKernel(program.real, name, status), program.card, std::move(kernel));
}

cl_int clGetKernelWorkGroupInfo(cl_kernel handle, cl_device_id /*device*/,
                                cl_kernel_work_group_info name, size_t room, void* out,
                                size_t* size) {
  const auto& kernel = as<Kernel>(handle);
  const Reply reply{room, out, size};
  if (name == CL_KERNEL_WORK_GROUP_SIZE) return reply.value(group_limit_of(kernel));
  if (name == CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE && kernel.card->is.has("simd")) {
    return reply.value<size_t>(kernel.card->is.number("simd"));
  }
  return pocl().clGetKernelWorkGroupInfo(kernel.real, pocl_device(), name, room, out, size);
}

// Of the arguments that anygpu passes, only buffers are as large as a pointer.
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  if (size == sizeof(cl_mem) && value != nullptr) {
    value = &object(*static_cast<const cl_mem*>(value)).real;
  }
  return pocl().clSetKernelArg(object(kernel).real, index, size, value);
}

cl_int clReleaseKernel(cl_kernel kernel) {
  return release<Kernel>(kernel, pocl().clReleaseKernel);
}

cl_int clReleaseProgram(cl_program program) {
  return release<Program>(program, pocl().clReleaseProgram);
}
