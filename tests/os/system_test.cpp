#include "os/graphics_cards.h"
#include "os/library.h"
#include "os/process.h"
#include "os/variables.h"
#include "scratch.h"

namespace anygpu::testing {
namespace {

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

}  // namespace
}  // namespace anygpu::testing
