// libFuzzer's way in, for the parser that ANYGPU_FUZZ_PARSER names. scripts/fuzz runs it.
#include <algorithm>
#include <cstdint>

#include "os/files.h"
#include "os/process.h"
#include "parsers.h"
#include "support/error.h"

namespace anygpu::testing {
namespace {

const Parser& chosen_parser() {
  const std::string name = os::environment("ANYGPU_FUZZ_PARSER").value_or("");
  const auto found = std::ranges::find(parsers(), name, &Parser::name);
  if (found == parsers().end()) fail("tests/parsers/parsers.cpp has no parser \"{}\"", name);
  return *found;
}

}  // namespace
}  // namespace anygpu::testing

// NOLINTBEGIN(readability-identifier-naming): libFuzzer chose the names.

// Puts the samples into the corpus, which is the last argument.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  const std::filesystem::path corpus = (*argv)[*argc - 1];
  if (!std::filesystem::is_directory(corpus)) return 0;
  int number = 0;
  for (const std::string& sample : anygpu::testing::chosen_parser().samples()) {
    anygpu::os::write_file_atomically(corpus / fmt::format("sample{}", number++), sample);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  static const anygpu::testing::Parser& parser = anygpu::testing::chosen_parser();
  parser.takes(std::string(bytes, size));
  return 0;
}

// NOLINTEND(readability-identifier-naming)
