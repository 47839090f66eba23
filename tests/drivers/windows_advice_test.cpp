// What the doctor says on Windows, whose cards the made-up machines of tests/doctor cannot have.
#include "doctor/report.h"
#include "drivers/rig.h"

namespace anygpu::testing {
namespace {

TEST(DoctorOnWindows, NamesTheMakersDriverAndNoLinuxCommand) {
  doctor::Report report;
  report.distribution.family = doctor::Family::windows;
  report.cards = doctor::examine_cards({{"0000:01:00.0", os::kAmd, 0x67df, "BasicDisplay", ""},
                                        {"0000:02:00.0", os::kIntel, 0x1912, "igfx", ""}},
                                       report);
  const std::string text = doctor::text_of(report);
  EXPECT_TRUE(
      has_all(text, {"only its basic display driver", "amd.com", "offers no OpenCL", "intel.com"}));
  EXPECT_EQ(text.find("sudo"), std::string::npos);
  EXPECT_EQ(text.find("/dev"), std::string::npos);
}

}  // namespace
}  // namespace anygpu::testing
