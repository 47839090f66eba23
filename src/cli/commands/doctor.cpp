#include "cli/commands/commands.h"
#include "cli/output/console.h"
#include "cli/output/json_results.h"
#include "doctor/report.h"
#include "support/error.h"

namespace anygpu::cli {

void run_doctor(const DoctorArguments& arguments) {
  const doctor::Report report = doctor::examine();
  print_result(arguments.json ? doctor_json(report, arguments.version)
                              : fmt::format("anygpu {}\n{}", arguments.version, text_of(report)));
  if (const int count = report.fault_count(); count > 0) {
    fail("{} not work; the report says what to do",
         count == 1 ? "one card or device does" : fmt::format("{} cards or devices do", count));
  }
}

}  // namespace anygpu::cli
