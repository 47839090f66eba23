#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>

#include "cli/commands/helper.h"
#include "cli/commands/signals.h"
#include "cli/flags/command_line.h"
#include "cli/output/console.h"
#include "device/driver_task.h"
#include "os/process.h"
#include "support/error.h"
#include "support/warning.h"

namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

int run(int argc, char** argv) {
  using anygpu::cli::print_error;
  anygpu::os::prepare_output();
  anygpu::set_warning_handler(anygpu::cli::warn_once_started);
  anygpu::set_information_handler(anygpu::cli::say);
  try {
    const std::vector<std::string> arguments = anygpu::os::program_arguments(argc, argv);
    anygpu::set_helper_program(anygpu::os::own_program());
    if (const auto status = anygpu::cli::serve_as_helper(arguments)) return *status;
    const anygpu::cli::SignalListener listener;
    anygpu::cli::run_command_line(argc > 0 ? argv[0] : "anygpu", arguments);
    anygpu::cli::show_waiting_warnings();
    return 0;
  } catch (const anygpu::UsageError& error) {
    print_error(error.what());
    return kWrongCall;
  } catch (const std::bad_alloc&) {
    print_error("out of memory; try a smaller batch or model");
  } catch (const std::exception& error) {
    print_error(error.what());
  }
  return kFailure;
}

}  // namespace

int main(int argc, char** argv) {
  const int status = run(argc, argv);
  if (!anygpu::is_any_driver_loaded()) return status;
  // Some drivers crash in their own exit handlers, which would turn a good run into a failed one.
  static_cast<void>(std::fflush(nullptr));
  std::_Exit(status);
}
