#pragma once

#include <ctime>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace anygpu::os {

// What follows the program's name on its command line. Like all text in anygpu, it is UTF-8.
std::vector<std::string> program_arguments(int argc, char** argv);

// The value of a variable that is set and not empty.
std::optional<std::string> environment(const char* name);

int process_id();

// Registers a callback that runs in every forked child. It does nothing on Windows.
void call_after_fork(void (*callback)());

// The file that this process runs. Empty if the system does not tell.
std::filesystem::path own_program();

// Runs a program from PATH and returns its exit status, or nothing if it cannot be started. A crash
// gives a negative status. The program is killed if `is_unwanted`, which is asked now and then,
// says so or throws. With `printed`, both its outputs are added to that, and not shown.
std::optional<int> run_program(std::vector<std::string> arguments,
                               const std::function<bool()>& is_unwanted = {},
                               std::string* printed = nullptr);

// "exit status 3", "Segmentation fault" or "exception 0xc0000005".
std::string describe_status(int status);

// For a process that works for its parent: it ends when that does, and a crash leaves no core file
// and opens no dialog box. Its standard output takes any bytes.
void become_helper();

bool standard_error_is_terminal();

// The columns of the terminal on standard error; 80 if it does not tell.
int terminal_width();

std::tm local_time(std::time_t time);

// Makes the terminal show UTF-8, and a closed pipe or a file size limit fail the write, where it
// would kill the process.
void prepare_output();

// On Windows the first two are Ctrl-C and Ctrl-Break, and the third never comes.
enum class Signal { interrupt, hangup, terminate };

// Makes the signal set a flag, which take_signal() reads.
void catch_signal(Signal signal);

// Whether the signal has arrived since the last call.
bool take_signal(Signal signal);

// Whether the process was started with the signal ignored, as under nohup.
bool is_ignored(Signal signal);

// Ends the process as the signal would have, so that a shell's loop ends too.
[[noreturn]] void end_by(Signal signal);

// Runs `action` with the three signals held back from this thread. The threads that it starts, and
// the programs that those start, never get them. Drivers need that: Ctrl-C reaches every process
// of a terminal, and PoCL aborts if its linker dies.
void shield_from_signals(const std::function<void()>& action);

}  // namespace anygpu::os
