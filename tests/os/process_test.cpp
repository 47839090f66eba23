// The program under test is this one, started again with the name of a role: see main().
#include "os/process.h"

#include <chrono>
#include <csignal>
#include <thread>

#include "os/isolation.h"
#include "os/win32.h"
#include "scratch.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::testing {
namespace {

using Child = InScratchFolder;

constexpr int kRolePlayed = 7;
std::string this_program;

int record_arguments(const std::vector<std::string>& arguments) {
  os::write_file_atomically(arguments.at(1), join(arguments, "\n"));
  return kRolePlayed;
}

void press_control_c() {
#ifdef _WIN32
  GenerateConsoleCtrlEvent(CTRL_C_EVENT, 0);
#else
  static_cast<void>(std::raise(SIGINT));
#endif
}

int survive_an_interrupt() {
#ifdef _WIN32
  // Every process on a console gets its Ctrl-C, so this one needs a console to itself.
  FreeConsole();
  if (AllocConsole() == 0) return EXIT_FAILURE;
#endif
  os::catch_signal(os::Signal::interrupt);
  if (os::take_signal(os::Signal::interrupt)) return EXIT_FAILURE;
  press_control_c();
  for (int attempt = 0; !os::take_signal(os::Signal::interrupt); ++attempt) {
    if (attempt == 1000) return EXIT_FAILURE;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const bool more = os::take_signal(os::Signal::interrupt) || os::take_signal(os::Signal::hangup);
  return more ? EXIT_FAILURE : kRolePlayed;
}

std::string behave(const std::string& how) {
  fmt::print("a driver's chatter\n");
  if (how == "throw") fail("reason");
  if (how == "crash") __builtin_trap();
  if (how == "hang") std::this_thread::sleep_for(std::chrono::hours(1));
  return how;
}

// By each route that this system has.
std::vector<os::Outcome> outcomes_of(const std::string& how, int seconds = 60) {
  const std::chrono::seconds limit(seconds);
  std::vector outcomes = {os::run_spawned({this_program, "behave", how}, limit).value()};
  if (const auto forked = os::run_forked([&] { return behave(how); }, limit)) {
    outcomes.push_back(*forked);
  }
  return outcomes;
}

TEST_F(Child, GivesItsResultOrItsError) {
  const std::string answer = "two\nlines " + std::string(kWorldlyName);
  for (const auto& [ending, text] : outcomes_of(answer)) {
    EXPECT_EQ(ending, os::Ending::returned);
    EXPECT_EQ(text, answer);
  }
  for (const auto& [ending, text] : outcomes_of("throw")) {
    EXPECT_EQ(ending, os::Ending::threw);
    EXPECT_EQ(text, "reason");
  }
}

TEST_F(Child, MayCrashOrHang) {
  for (const os::Outcome& each : outcomes_of("crash")) EXPECT_EQ(each.ending, os::Ending::crashed);
  for (const os::Outcome& each : outcomes_of("hang", 1))
    EXPECT_EQ(each.ending, os::Ending::timed_out);
}

TEST_F(Child, GetsItsArgumentsUnchanged) {
  const std::string record = (folder() / "arguments").string();
  const std::vector<std::string> arguments = {
      "record", record, "", "two words", "\"", R"(a\"b)", R"(C:\a b\)", R"(\\)", "*", "%PATH%"};
  std::vector<std::string> command = arguments;
  command.insert(command.begin(), this_program);
  ASSERT_EQ(os::run_program(command), kRolePlayed);
  EXPECT_EQ(os::read_file(record), join(arguments, "\n"));
}

TEST_F(Child, ThatIsNotInstalledHasNoStatus) {
  EXPECT_EQ(os::run_program({"no-such-program"}), std::nullopt);
}

TEST_F(Child, NotesAnInterruptOnce) {
  EXPECT_EQ(os::run_program({this_program, "interrupt"}), kRolePlayed);
}

}  // namespace
}  // namespace anygpu::testing

int main(int argc, char** argv) {
  using namespace anygpu::testing;
  const std::vector<std::string> arguments = anygpu::os::program_arguments(argc, argv);
  const std::string role = arguments.empty() ? "" : arguments[0];
  if (role == "record") return record_arguments(arguments);
  if (role == "interrupt") return survive_an_interrupt();
  if (role == "behave") anygpu::os::answer_parent([&] { return behave(arguments.at(1)); });
  this_program = argv[0];
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
