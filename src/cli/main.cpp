#include <exception>
#include <new>

#include "cli/command_line.h"
#include "cli/console.h"
#include "os/process.h"
#include "support/error.h"

namespace {

constexpr int kFailure = 1;
constexpr int kWrongCall = 2;

}  // namespace

int main(int argc, char** argv) {
  using anygpu::cli::print_error;
  anygpu::os::ignore_write_signals();
  try {
    anygpu::cli::run_command_line({argv + 1, argv + argc});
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
