#include "runtime/listing.h"

#include <fmt/core.h>

#include "support/text.h"

namespace anygpu {
namespace {

std::string names_of(const std::vector<int>& numbers, char prefix) {
  std::vector<std::string> names;
  names.reserve(numbers.size());
  for (const int number : numbers) names.push_back(fmt::format("{}{}", prefix, number));
  return join(names, ", ");
}

std::string expression_of(const Instruction& step) {
  const std::string arguments = names_of(step.arguments, '%');
  switch (step.kind) {
    case Instruction::Kind::literal:
      return fmt::format("{}", step.value);
    case Instruction::Kind::index:
      return step.index.text();
    case Instruction::Kind::load:
      return fmt::format("${}[{}]", step.source, step.index.text());
    case Instruction::Kind::choose:
      return fmt::format("choose({})", arguments);
    case Instruction::Kind::map:
      return fmt::format("{}({})", row_of(step.op).name, arguments);
    case Instruction::Kind::coordinate:
      return fmt::format("coordinate({}, below {})", arguments, step.value);
    case Instruction::Kind::result:
      break;
  }
  return fmt::format("result {}", step.source);
}

std::string list_body(const Body& body) {
  std::string text;
  for (size_t i = 0; i < body.instructions.size(); ++i) {
    const Instruction& step = body.instructions[i];
    text +=
        fmt::format("  %{} = {}{} : {}\n", i, expression_of(step),
                    step.bounds.empty() ? "" : " if " + text_of(step.bounds), name_of(step.dtype));
  }
  return text;
}

}  // namespace

std::string list_kernels(const Plan& plan) {
  std::string text;
  for (const Stage& stage : plan.stages) {
    for (const Kernel& kernel : stage) {
      text += fmt::format("// kernel {}{}{}\n", kernel.name, kernel.origins.empty() ? "" : " of ",
                          join(kernel.origins, ", "));
      for (const Body* body : kernel.bodies()) {
        if (body->empty()) continue;
        const std::string use =
            body == &kernel.epilogue ? "to " + names_of(kernel.outputs, '$') : "as terms";
        text +=
            fmt::format("{}  give {} {}\n", list_body(*body), names_of(body->results, '%'), use);
      }
    }
  }
  return text;
}

}  // namespace anygpu
