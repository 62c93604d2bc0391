#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "net/timer.h"
#include "net/watcher.h"
#include "server/process/sockets.h"

// Both sides of a binary upgrade. The old process starts the new one with its descriptors, and lists their
// numbers in the environment:
//
//   TWOSTEP_UPGRADE="ready=7 pid_file=5 health=6 socket=8 socket=9 udp=10 udp=11 inbox_5e07a1=12"
//
// The new one writes a byte to `ready` once it serves. Different releases meet here, so the format only
// ever grows, and a name that is not known is skipped.
namespace twostep::server {

/// What a process was handed at its start.
struct Inheritance {
  /// Absent unless this is an upgrade. Not owned: after a failed start it must stay open until the process
  /// has said why and exited.
  std::optional<int> ready;
  Descriptor pid_file;
  OpenSockets sockets;
  std::string health;  // See upstream/health_handover.h. Empty if there is none.

  /// Reads the variable and removes it. Call it before any thread starts.
  static Inheritance from_environment();
};

/// Tells the old process to step down.
void report_ready(int ready);

/// A new process that is starting. Destruction ends it, unless it has reported that it serves.
class Successor : public net::Retirable {
 public:
  /// Called once, with the process's id or with why it failed.
  using Outcome = std::function<void(const Result<pid_t>&)>;

  /// Runs the program that is now at the path this one was started by. `pid_file` may be -1.
  static Result<std::unique_ptr<Successor>> start(net::Loop& loop, std::vector<std::string> arguments,
                                                  const OpenSockets& sockets, int pid_file,
                                                  std::string_view health, Outcome outcome);

  Successor(net::Loop& loop, pid_t pid, Descriptor ready, Outcome outcome);
  ~Successor() override;

 private:
  void on_report();
  void conclude(const Result<pid_t>& result);
  int kill_and_wait();

  pid_t pid_;  // Zero once it is no longer ours to end.
  Descriptor ready_;
  Outcome outcome_;
  net::Watcher readable_;
  net::Timer timeout_;
};

}  // namespace twostep::server
