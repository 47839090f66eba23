// Ctrl-C, SIGTERM and SIGHUP. They end any command at once, wherever it is, unless it has asked for
// time to save its work.
#pragma once

#include <cstdint>
#include <future>
#include <string>

#include "caffe/run/training.h"
#include "os/process.h"
#include "support/non_copyable.h"

namespace anygpu::cli {

// While it exists, a thread listens for the signals. To end the program it kills the child
// processes, removes the partial files, and says that the work was not saved.
class SignalListener : NonCopyable {
 public:
  SignalListener();
  ~SignalListener();

 private:
  std::promise<void> closed_;
  std::future<void> thread_;
};

enum class SignalEffect : uint8_t { stop, snapshot, none };

// Without this call each signal stops, unless the program was started with it ignored.
void set_effect(os::Signal signal, SignalEffect effect);

// How long the command has to end by itself, after a signal that stops it.
enum class Grace : uint8_t { none, brief, unlimited };

// `outcome` finishes the message if the time runs out, as in "nothing was saved".
void set_grace(Grace grace, std::string outcome = "");

// A snapshot is requested once for each signal, and a stop from its signal on.
caffe::TrainingRequest take_signal_requests();

}  // namespace anygpu::cli
