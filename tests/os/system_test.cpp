#include <thread>

#include "os/graphics_cards.h"
#include "os/isolation.h"
#include "os/library.h"
#include "os/process.h"
#include "os/variables.h"
#include "scratch.h"
#include "support/error.h"

namespace anygpu::testing {
namespace {

using namespace std::chrono_literals;

TEST(Variables, KeepEveryCharacterOfALongValue) {
  const std::string value = std::string(1000, '=') + kWorldlyName;
  os::set_variable("ANYGPU_TEST_TEXT", value);
  EXPECT_EQ(os::environment("ANYGPU_TEST_TEXT"), value);
  EXPECT_EQ(os::all_variables().at("ANYGPU_TEST_TEXT"), value);
  os::set_variable("ANYGPU_TEST_TEXT", "");
  EXPECT_EQ(os::environment("ANYGPU_TEST_TEXT"), std::nullopt);
}

TEST(System, TellsItsVersionAndItsCards) {
  EXPECT_NE(os::system_version().find_first_of("123456789"), std::string::npos);
  for (const os::GraphicsCard& card : os::graphics_cards()) {
    EXPECT_EQ(card.pci_address.rfind('.'), card.pci_address.size() - 2) << card.pci_address;
  }
}

TEST(IsolatedTask, GivesItsResultOrItsError) {
  const os::Outcome result = os::run_isolated([] { return "answer"; }, 60s);
  EXPECT_EQ(result.ending, os::Ending::returned);
  EXPECT_EQ(result.text, "answer");
  const os::Outcome error = os::run_isolated([]() -> std::string { fail("reason"); }, 60s);
  EXPECT_EQ(error.ending, os::Ending::threw);
  EXPECT_EQ(error.text, "reason");
}

#ifndef __APPLE__

TEST(IsolatedTask, MayCrash) {
  EXPECT_EQ(os::run_isolated([]() -> std::string { __builtin_trap(); }, 60s).ending,
            os::Ending::crashed);
}

TEST(IsolatedTask, MayHang) {
  const auto hang = [] {
    std::this_thread::sleep_for(1h);
    return "";
  };
  EXPECT_EQ(os::run_isolated(hang, 1s).ending, os::Ending::timed_out);
}

#endif

}  // namespace
}  // namespace anygpu::testing
