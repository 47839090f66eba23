#include "cli/flags/syntax.h"

#include <optional>

#include "support/error.h"
#include "support/printable.h"
#include "support/text.h"

namespace anygpu::cli {
namespace {

struct Flag {
  std::string written;  // as the user wrote it, without the value
  std::string name;
  std::optional<std::string> value;
};

struct Words {
  std::vector<Flag> flags;
  std::vector<std::string> positional;
  std::map<std::string, std::string> settings;
};

Flag split_flag(const std::string& word) {
  const size_t equals = word.find('=');
  Flag flag;
  flag.written = word.substr(0, equals);
  flag.name = flag.written.substr(word.starts_with("--") ? 2 : 1);
  if (flag.name == "h" || flag.name == "helpfull" || flag.name == "helpshort") flag.name = "help";
  if (equals != std::string::npos) flag.value = word.substr(equals + 1);
  return flag;
}

// The command may come after the flag, so this searches all commands. They agree on shared flags.
FlagKind kind_of(const std::string& name, const Grammar& grammar) {
  if (grammar.settings.contains(name)) return grammar.settings.at(name);
  for (const auto& [command, flags] : grammar.commands) {
    if (const auto found = flags.find(name); found != flags.end()) return found->second;
  }
  return FlagKind::boolean;
}

bool is_flag(const std::string& word) {
  return word.size() >= 2 && word.starts_with('-');
}

// Returns whether the flag was a setting.
bool take_setting(const Flag& flag, const FlagTable& settings, Words& words) {
  const bool is_negated = flag.name.starts_with("no");
  const auto found = settings.find(flag.name.substr(is_negated ? 2 : 0));
  if (found == settings.end()) return false;
  if (found->second != FlagKind::boolean && !flag.value) {
    reject_call("", fmt::format("{} needs a value", flag.written));
  }
  words.settings[found->first] = is_negated ? "0" : flag.value.value_or("1");
  return true;
}

Words sort_words(const std::vector<std::string>& words, const Grammar& grammar) {
  Words sorted;
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--") {
      sorted.positional.insert(sorted.positional.end(), word + 1, words.end());
      break;
    }
    if (!is_flag(*word)) {
      sorted.positional.push_back(*word);
      continue;
    }
    Flag flag = split_flag(*word);
    const FlagKind kind = kind_of(flag.name, grammar);
    if (!flag.value && kind != FlagKind::boolean && word + 1 != words.end()) flag.value = *++word;
    if (take_setting(flag, grammar.settings, sorted)) continue;
    sorted.flags.push_back(flag);
    if (kind != FlagKind::list || sorted.positional.empty()) continue;
    while (word + 1 != words.end() && !is_flag(word[1])) {
      flag.value = *++word;
      sorted.flags.push_back(flag);
    }
  }
  return sorted;
}

const FlagTable& flags_of(const std::string& command, const Grammar& grammar) {
  if (const auto found = grammar.commands.find(command); found != grammar.commands.end()) {
    return found->second;
  }
  std::vector<std::string> names;
  names.reserve(grammar.commands.size());
  for (const auto& [name, flags] : grammar.commands) names.push_back(name);
  reject_call("", fmt::format("no command \"{}\". There are: {}", command, join(names, ", ")));
}

void append_flag(const Flag& flag, const FlagTable& known, Call& call) {
  const auto found = known.find(flag.name);
  if (found == known.end()) {
    reject_call(call.command, call.command.empty()
                                  ? fmt::format("name a command to go with {}", flag.written)
                                  : fmt::format("{} has no flag {}", call.command, flag.written));
  }
  if (found->second == FlagKind::boolean) {
    call.words.push_back("--" + flag.name + (flag.value ? "=" + *flag.value : ""));
    return;
  }
  if (!flag.value) reject_call(call.command, fmt::format("{} needs a value", flag.written));
  call.words.insert(call.words.end(), {"--" + flag.name, *flag.value});
}

}  // namespace

Call read_call(const std::vector<std::string>& words, const Grammar& grammar) {
  const Words sorted = sort_words(words, grammar);
  Call call;
  call.settings = sorted.settings;
  if (sorted.positional.empty()) {
    for (const Flag& flag : sorted.flags) append_flag(flag, grammar.general, call);
    return call;
  }
  call.command = sorted.positional.front();
  call.words.push_back(call.command);
  const FlagTable& known = flags_of(call.command, grammar);
  for (const Flag& flag : sorted.flags) append_flag(flag, known, call);
  for (auto word = sorted.positional.begin() + 1; word != sorted.positional.end(); ++word) {
    // Only a file's name can start with a dash here, and it must not be taken for a flag.
    call.words.push_back(word->starts_with('-') ? "./" + *word : *word);
  }
  return call;
}

void reject_call(std::string_view command, std::string_view problem) {
  throw UsageError(fmt::format("{}\nSee \"anygpu {}{}--help\".", printable(problem), command,
                               command.empty() ? "" : " "));
}

}  // namespace anygpu::cli
