// Caffe's tools that rewrite old files.
#include <fmt/core.h>

#include "caffe/run/file_upgrades.h"
#include "cli/commands/commands.h"
#include "cli/output/console.h"

namespace anygpu::cli {
namespace {

void report(bool was_old, const char* kind, const UpgradeArguments& arguments) {
  if (!was_old) log("File already in latest proto format: " + arguments.input);
  log(fmt::format("Wrote upgraded {} proto to {}", kind, arguments.output));
}

}  // namespace

void run_upgrade_net_text(const UpgradeArguments& arguments) {
  report(caffe::upgrade_net_text(arguments.input, arguments.output), "NetParameter text",
         arguments);
}

void run_upgrade_net_binary(const UpgradeArguments& arguments) {
  report(caffe::upgrade_net_binary(arguments.input, arguments.output), "NetParameter binary",
         arguments);
}

void run_upgrade_solver_text(const UpgradeArguments& arguments) {
  report(caffe::upgrade_solver_text(arguments.input, arguments.output), "SolverParameter text",
         arguments);
}

}  // namespace anygpu::cli
