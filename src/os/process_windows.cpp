// process.h on Windows.
#ifdef _WIN32

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include <fcntl.h>
#include <io.h>

#include "os/process.h"
#include "os/win32.h"
#include "support/error.h"
#include "support/non_copyable.h"

// It needs windows.h first.
#include <shellapi.h>

namespace anygpu::os {
namespace {

struct SignalState {
  std::atomic<bool> caught;
  std::atomic<bool> arrived;
};

SignalState& state_of(Signal signal) {
  static std::array<SignalState, 3> states;
  return states[static_cast<size_t>(signal)];
}

// Returning FALSE lets the event end the process as usual.
BOOL WINAPI note_console_event(DWORD event) {
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) return FALSE;
  SignalState& state = state_of(event == CTRL_C_EVENT ? Signal::interrupt : Signal::hangup);
  if (!state.caught) return FALSE;
  state.arrived = true;
  return TRUE;
}

// Left to itself, Windows would prefer a program of that name in the current folder.
std::optional<std::string> find_program(const std::string& name) {
  const std::wstring folders = win32::to_wide(environment("PATH").value_or(";"));
  const std::wstring file = win32::to_wide(name);
  return win32::text_from([&](wchar_t* buffer, DWORD room) {
    return SearchPathW(folders.c_str(), file.c_str(), L".exe", room, buffer, nullptr);
  });
}

// Carries a child's output.
class Pipe {
 public:
  Pipe() {
    constexpr DWORD kCapacity = 1U << 16U;
    HANDLE reader = nullptr;
    HANDLE writer = nullptr;
    if (CreatePipe(&reader, &writer, nullptr, kCapacity) == 0) {
      fail("cannot start a child process: {}", win32::last_error());
    }
    reader_.reset(reader);
    writer_.reset(writer);
    SetHandleInformation(writer, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
  }

  HANDLE writer() const { return writer_.get(); }

  // Does not wait.
  std::string receive() const {
    DWORD count = 0;
    PeekNamedPipe(reader_.get(), nullptr, 0, nullptr, &count, nullptr);
    std::string bytes(count, '\0');
    if (count > 0) ReadFile(reader_.get(), bytes.data(), count, &count, nullptr);
    return bytes.substr(0, count);
  }

 private:
  win32::Handle reader_;
  win32::Handle writer_;
};

// Windows kills the process when this handle is closed, as it is when ours ends.
win32::Handle killing_job(HANDLE process) {
  win32::Handle job(CreateJobObjectW(nullptr, nullptr));
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
  SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits, sizeof(limits));
  AssignProcessToJobObject(job.get(), process);
  return job;
}

// The console outlives the process, so it gets its code page back.
class Utf8Console : NonCopyable {
 public:
  Utf8Console() { SetConsoleOutputCP(CP_UTF8); }
  ~Utf8Console() { SetConsoleOutputCP(before_); }

 private:
  UINT before_ = GetConsoleOutputCP();
};

}  // namespace

// main() gets its arguments in the system's code page, which lacks most characters.
std::vector<std::string> program_arguments(int /*argc*/, char** /*argv*/) {
  int count = 0;
  const std::unique_ptr<wchar_t*[], decltype(&LocalFree)> words(
      CommandLineToArgvW(GetCommandLineW(), &count), LocalFree);
  if (!words) fail("cannot read the command line: {}", win32::last_error());
  std::vector<std::string> arguments;
  for (int i = 1; i < count; ++i) arguments.push_back(win32::to_utf8(words[i]));
  return arguments;
}

std::optional<std::string> environment(const char* name) {
  const std::wstring wide_name = win32::to_wide(name);
  return win32::text_from([&](wchar_t* buffer, DWORD room) {
    return GetEnvironmentVariableW(wide_name.c_str(), buffer, room);
  });
}

void call_after_fork(void (* /*callback*/)()) {}

int process_id() {
  return static_cast<int>(GetCurrentProcessId());
}

std::filesystem::path own_program() {
  const auto path = win32::text_from(
      [](wchar_t* buffer, DWORD room) { return GetModuleFileNameW(nullptr, buffer, room); });
  return path.value_or("");
}

std::optional<int> run_program(std::vector<std::string> arguments,
                               const std::function<bool()>& is_unwanted, std::string* printed) {
  const std::optional<std::string> program = find_program(arguments.at(0));
  if (!program) return std::nullopt;
  std::wstring line = win32::command_line(arguments);
  STARTUPINFOW startup{};
  startup.cb = sizeof(startup);
  const Pipe pipe;
  if (printed != nullptr) {
    startup.dwFlags = STARTF_USESTDHANDLES;
    startup.hStdOutput = startup.hStdError = pipe.writer();
  }
  // Without a window it has a console of its own, and so misses the user's Ctrl-C too.
  const DWORD flags = printed != nullptr ? CREATE_NO_WINDOW : 0;
  PROCESS_INFORMATION child{};
  if (CreateProcessW(win32::to_wide(*program).c_str(), line.data(), nullptr, nullptr, TRUE, flags,
                     nullptr, nullptr, &startup, &child) == 0) {
    return std::nullopt;
  }
  const win32::Handle process(child.hProcess);
  const win32::Handle thread(child.hThread);
  const win32::Handle job = killing_job(process.get());
  while (!is_unwanted || !is_unwanted()) {
    constexpr DWORD kPauseMilliseconds = 5;
    const bool has_ended = WaitForSingleObject(process.get(), kPauseMilliseconds) != WAIT_TIMEOUT;
    if (printed != nullptr) *printed += pipe.receive();
    DWORD status = EXIT_FAILURE;
    if (has_ended && GetExitCodeProcess(process.get(), &status) != 0) {
      return static_cast<int>(status);
    }
  }
  return EXIT_FAILURE;
}

std::string describe_status(int status) {
  return status < 0 ? fmt::format("exception {:#x}", static_cast<DWORD>(status))
                    : fmt::format("exit status {}", status);
}

// It is in a job of run_program(), which ends it.
void become_helper() {
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
  _setmode(_fileno(stdout), _O_BINARY);
}

// Only a console that obeys escape sequences counts, which it does on request since Windows 10.
bool standard_error_is_terminal() {
  HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) != 0 &&
         SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

int terminal_width() {
  CONSOLE_SCREEN_BUFFER_INFO screen{};
  if (GetConsoleScreenBufferInfo(GetStdHandle(STD_ERROR_HANDLE), &screen) == 0) return 80;
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

std::tm local_time(std::time_t time) {
  std::tm parts{};
  localtime_s(&parts, &time);
  return parts;
}

void prepare_output() {
  static const Utf8Console console;
}

void catch_signal(Signal signal) {
  [[maybe_unused]] static const BOOL installed = SetConsoleCtrlHandler(note_console_event, TRUE);
  state_of(signal).caught = true;
}

bool take_signal(Signal signal) {
  return state_of(signal).arrived.exchange(false);
}

bool is_ignored(Signal /*signal*/) {
  return false;
}

void end_by(Signal /*signal*/) {
  TerminateProcess(GetCurrentProcess(), CONTROL_C_EXIT);
  std::_Exit(EXIT_FAILURE);
}

void shield_from_signals(const std::function<void()>& action) {
  action();
}

}  // namespace anygpu::os

#endif
