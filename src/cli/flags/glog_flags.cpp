#include "cli/flags/glog_flags.h"

#include "cli/flags/values.h"
#include "data/formats/user_files.h"
#include "os/process.h"
#include "support/error.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

constexpr int kDeepestFlagFile = 16;

void expand(const std::vector<std::string>& words, int depth, ExpandedWords& expanded) {
  if (depth > kDeepestFlagFile) throw UsageError("a -flagfile includes itself");
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string name = word->substr(0, word->find('='));
    if (name != "-flagfile" && name != "--flagfile") {
      expanded.words.push_back(*word);
      continue;
    }
    if (name == *word && word + 1 == words.end()) reject_call("", "-flagfile needs a value");
    for (const std::string& path :
         split(name == *word ? *++word : word->substr(name.size() + 1), ',')) {
      std::vector<std::string> lines = split(data::read_text_file(path), '\n');
      std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
      expanded.files.push_back(path);
      expand(lines, depth + 1, expanded);
    }
  }
}

}  // namespace

FlagTable glog_flags() {
  FlagTable flags;
  for (const char* name :
       {"alsologtostderr", "colorlogtostderr", "colorlogtostdout", "drop_log_memory", "log_prefix",
        "log_utc_time", "log_year_in_prefix", "logtostderr", "logtostdout",
        "stop_logging_if_full_disk", "symbolize_stacktrace", "timestamp_in_logfile_name"}) {
    flags[name] = FlagKind::boolean;
  }
  for (const char* name :
       {"alsologtoemail", "log_backtrace_at", "log_dir", "log_link", "logbuflevel", "logbufsecs",
        "logcleansecs", "logemaillevel", "logfile_mode", "logmailer", "max_log_size", "minloglevel",
        "stderrthreshold", "v", "vmodule"}) {
    flags[name] = FlagKind::single;
  }
  return flags;
}

LogOptions log_options(const std::string& program,
                       const std::map<std::string, std::string>& flags) {
  const auto setting = [&](const std::string& name, const char* otherwise) {
    if (const auto flag = flags.find(name); flag != flags.end()) return flag->second;
    return os::environment(("GLOG_" + name).c_str()).value_or(otherwise);
  };
  const int level = parse_count(setting("minloglevel", "0")).value_or(0);
  return {.shows_log = level < 1,
          .shows_warnings = level < 2,
          .has_prefix = is_true(setting("log_prefix", "1")),
          .folder = is_true(setting("logtostderr", "0")) ? "" : setting("log_dir", ""),
          .program = program};
}

ExpandedWords with_flag_files(const std::vector<std::string>& words) {
  ExpandedWords expanded;
  expand(words, 0, expanded);
  return expanded;
}

}  // namespace anygpu::cli
