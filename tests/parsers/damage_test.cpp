// Damaged input is read or refused, and never more than that.
#include <random>

#include <gtest/gtest.h>

#include "parsers.h"

namespace anygpu::testing {
namespace {

TEST(Parsers, SurviveCutsAndChangedBytes) {
  constexpr int kTries = 100;
  std::mt19937 random(1);
  for (const Parser& parser : parsers()) {
    SCOPED_TRACE(parser.name);
    int refusals = 0;
    for (const std::string& sample : parser.samples()) {
      EXPECT_TRUE(parser.takes(sample)) << sample.substr(0, 200);
      for (int i = 0; i < kTries; ++i) {
        std::string changed = sample;
        changed[random() % sample.size()] = static_cast<char>(random());
        refusals += parser.takes(changed) ? 0 : 1;
        refusals += parser.takes(sample.substr(0, i * sample.size() / kTries)) ? 0 : 1;
      }
    }
    EXPECT_GT(refusals, 0);
  }
}

}  // namespace
}  // namespace anygpu::testing
