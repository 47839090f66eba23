#include "backends/opencl/kernels/user_source.h"

#include <algorithm>
#include <cctype>

#include "codegen/opencl_c/dialect.h"
#include "codegen/opencl_c/functions.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/text.h"

namespace anygpu::opencl {
namespace {

using codegen::opencl_c::prelude;
using codegen::opencl_c::storage_type;

constexpr size_t kNotFound = std::string::npos;

struct Token {
  size_t start;
  std::string text;
};

bool is_in_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// Skips one comment, directive or blank at `at`, if there is one.
size_t skip_trivia(const std::string& source, size_t at) {
  if (std::isspace(static_cast<unsigned char>(source[at])) != 0) return at + 1;
  if (source.compare(at, 2, "/*") == 0)
    return std::min(source.find("*/", at + 2), source.size()) + 2;
  if (source[at] != '#' && source.compare(at, 2, "//") != 0) return at;
  do {
    at = source.find('\n', at + 1);
  } while (at != kNotFound && source[at - 1] == '\\');
  return at;
}

std::vector<Token> tokens_of(const std::string& source) {
  std::vector<Token> tokens;
  for (size_t at = 0; at < source.size();) {
    size_t end = skip_trivia(source, at);
    if (end == at) {
      for (++end; is_in_word(source[at]) && is_in_word(source[end]);) ++end;
      tokens.push_back({at, source.substr(at, end - at)});
    }
    at = end;
  }
  return tokens;
}

// "NAME(PARAMETERS) {".
struct KernelSignature {
  size_t start;
  size_t end;
  std::vector<std::vector<std::string>> parameters;  // as words
};

KernelSignature signature_of(const std::string& source, const std::string& kernel) {
  const std::vector<Token> tokens = tokens_of(source);
  for (size_t name = 0; name + 1 < tokens.size(); ++name) {
    if (tokens[name].text != kernel || tokens[name + 1].text != "(") continue;
    KernelSignature signature{tokens[name].start, 0, {{}}};
    size_t at = name + 2;
    for (; at < tokens.size() && tokens[at].text != ")"; ++at) {
      if (tokens[at].text == ",") {
        signature.parameters.emplace_back();
      } else {
        signature.parameters.back().push_back(tokens[at].text);
      }
    }
    if (at + 1 >= tokens.size() || tokens[at + 1].text != "{") continue;
    signature.end = tokens[at + 1].start + 1;
    return signature;
  }
  fail("the source defines no kernel \"{}\" with a plain list of parameters", kernel);
}

std::optional<DType> built_in_type(std::vector<std::string> words) {
  if (std::erase(words, "unsigned") > 0) {
    for (std::string& word : words) word = fmt::format("u{}", word);
  }
  using enum DType;
  for (const DType dtype :
       {int8, int16, int32, int64, uint8, uint16, uint32, uint64, float32, float64}) {
    if (std::ranges::count(words, storage_type(dtype)) > 0) return dtype;
  }
  return std::nullopt;
}

UserParameter parameter_of(std::vector<std::string> words, const std::string& kernel) {
  if (words.size() < 2 || !is_in_word(words.back()[0])) {
    fail("kernel \"{}\": cannot read the parameter \"{}\"", kernel, join(words, " "));
  }
  UserParameter parameter;
  parameter.name = words.back();
  words.pop_back();
  parameter.type = join(words, " ");
  const auto star = std::ranges::find(words, "*");
  parameter.is_pointer = star != words.end();
  words.erase(star, words.end());
  const auto has = [&](const std::string& word) {
    return std::ranges::count(words, word) + std::ranges::count(words, "__" + word) > 0;
  };
  if (has("local")) {
    fail("kernel \"{}\": declare the local array \"{}\" in its body", kernel, parameter.name);
  }
  parameter.is_constant = has("const") || has("constant");
  parameter.dtype = built_in_type(words);
  return parameter;
}

std::string header_of(const Callee& callee) {
  return fmt::format(
      "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n"
      "#line 1 \"{}\"\n",
      callee.name);
}

struct SourceLine {
  std::string name;
  int number;
  std::string text;

  // As a compiler's log gives it.
  std::string place() const { return fmt::format("{}:{}:", name, number); }
};

// A "#line" directive starts the count anew, under the name that it gives.
std::vector<SourceLine> lines_of(const Callee& callee) {
  std::vector<SourceLine> lines;
  SourceLine line{callee.name, 1, {}};
  for (size_t start = 0; start < callee.source.size(); ++line.number) {
    const size_t end = std::min(callee.source.find('\n', start), callee.source.size());
    line.text = callee.source.substr(start, end - start);
    start = end + 1;
    if (const std::vector<std::string> parts = split(line.text, '"');
        parts.size() == 2 && parts[0] == "#line 1") {
      line.name = parts[1];
      line.number = 0;
    }
    lines.push_back(line);
  }
  return lines;
}

// NVIDIA's compiler ignores "#line", and counts from the start of the whole program.
std::string with_own_places(std::string log, const Callee& callee,
                            const std::vector<SourceLine>& lines) {
  auto counted = std::ranges::count(prelude() + header_of(callee), '\n');
  for (const SourceLine& line : lines) {
    const std::string theirs = fmt::format("<kernel>:{}:", ++counted);
    for (size_t at = log.find(theirs); at != kNotFound; at = log.find(theirs, at + 1)) {
      log.replace(at, theirs.size(), line.place());
    }
  }
  return log;
}

}  // namespace

std::vector<UserParameter> parameters_of(const std::string& source, const std::string& kernel) {
  return map_to_vector(signature_of(source, kernel).parameters,
                       [&](const auto& words) { return parameter_of(words, kernel); });
}

std::pair<std::string, std::string> launchable_source(const Callee& callee) {
  const std::string& source = callee.source;
  const KernelSignature signature = signature_of(source, callee.name);
  std::vector<std::string> buffers;
  std::string offsets;
  std::string declarations;
  for (size_t i = 0; i < callee.parameters.size(); ++i) {
    const UserParameter parameter = parameter_of(signature.parameters[i], callee.name);
    const std::string stored = storage_type(callee.parameters[i].type.dtype);
    const std::string space =
        contains_ignoring_case(parameter.type, "constant") ? "constant" : "global";
    buffers.push_back(fmt::format("{} {}* anygpu_buffer{}", space, stored, i));
    offsets += fmt::format(", uint anygpu_offset{}", i);
    declarations += fmt::format(
        " {} {} = {}(anygpu_buffer{} + anygpu_offset{});", parameter.type, parameter.name,
        parameter.is_pointer ? fmt::format("({})", parameter.type) : "*", i, i);
  }
  const std::string breaks(std::count(&source[signature.start], &source[signature.end], '\n'),
                           '\n');
  const std::string rest = fmt::format("({}{}){} {{{}{}", join(buffers, ", "), offsets, breaks,
                                       declarations, source.substr(signature.end));
  const std::string name =
      fmt::format("{}_{}", callee.name, content_hash(source + rest).substr(0, 12));
  return {name, fmt::format("{}{}{}{}\n", header_of(callee), source.substr(0, signature.start),
                            name, rest)};
}

std::string explain_refusal(const Callee& callee, const std::string& refusal) {
  const std::vector<SourceLine> lines = lines_of(callee);
  const std::string log = with_own_places(refusal, callee, lines);
  std::string message = fmt::format("the kernel \"{}\" does not compile: {}", callee.name, log);
  for (const SourceLine& line : lines) {
    if (log.find(line.place()) == kNotFound) continue;
    message += fmt::format("\n{}, line {}: {}", line.name, line.number, trimmed(line.text));
  }
  return message;
}

}  // namespace anygpu::opencl
