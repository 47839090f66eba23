#include "backends/opencl/kernels/user_source.h"

#include <algorithm>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "codegen/opencl_c/functions.h"

namespace anygpu::testing {
namespace {

Callee misspelt() {
  return {.name = "scale",
          .parameters = {{Callee::Role::update, {{1}, DType::float32}}},
          .source =
              "kernel void scale(\n  global float* x) {\n#line 1 \"operation\"\n"
              "x[0] += 1;\nx[0] *= fator;\n}"};
}

const char* const kExplained =
    "the kernel \"scale\" does not compile: operation:2:9: error: undeclared\n"
    "operation, line 2: x[0] *= fator;";

TEST(UserSource, ARefusalQuotesTheLine) {
  EXPECT_EQ(opencl::explain_refusal(misspelt(), "operation:2:9: error: undeclared"), kExplained);
}

TEST(UserSource, ADriverMayCountTheLinesOfTheWholeProgram) {
  const std::string program =
      codegen::opencl_c::prelude() + opencl::launchable_source(misspelt()).second;
  const auto line = 1 + std::ranges::count(program.substr(0, program.find("fator")), '\n');
  const std::string log = fmt::format("<kernel>:{}:9: error: undeclared", line);
  EXPECT_EQ(opencl::explain_refusal(misspelt(), log), kExplained);
}

}  // namespace
}  // namespace anygpu::testing
