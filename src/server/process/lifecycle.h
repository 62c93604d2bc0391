#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/background.h"
#include "config/load.h"
#include "net/pending.h"
#include "net/timer.h"
#include "net/watcher.h"
#include "server/process/pid_file.h"
#include "server/process/service.h"
#include "server/process/upgrade.h"

namespace twostep::server {

/// Where a reload and an upgrade get their configuration.
struct ConfigSource {
  std::string name;                      // What messages call it.
  std::function<config::Loaded()> load;  // Blocks, and runs on another thread.
  std::vector<std::string> arguments;    // Those that make a new binary load it.
};

/// The life of the process: it starts the service, and reloads, upgrades and stops it on signals.
///
///     starting → serving ⇄ reloading
///                serving ⇄ upgrading → draining     (the new process took over)
///     any of these → leaving → draining             (SIGTERM or SIGINT; leaving is `shutdown_delay`)
///
/// One change runs at a time. Signals that arrive meanwhile are merged, and acted on after it.
class Lifecycle {
 public:
  /// From here on SIGHUP, SIGUSR1 and SIGUSR2 wait for the loop. Without a `source`, as in the demo,
  /// they are left alone.
  Lifecycle(net::Loop& loop, std::optional<ConfigSource> source);

  /// Blocks the signals for good, so that a late one cannot kill a process that is about to exit.
  ~Lifecycle();

  /// Binds, gives up root and starts the workers. Then run the loop, which stops when the server has.
  Result<> start(const std::shared_ptr<const config::Config>& config, Inheritance inheritance);

  const Sockets& sockets() const { return service_.sockets(); }

 private:
  enum class State : uint8_t { kStarting, kServing, kReloading, kUpgrading, kLeaving, kDraining };

  void on_reload_signal();
  void on_reopen_signal();
  void on_upgrade_signal();
  void on_terminate_signal();
  void on_interrupt_signal();

  void announce_start(std::optional<int> predecessor);
  void resume_serving();
  void begin_next_change();

  void begin_reload();
  void finish_reload(const Result<std::shared_ptr<const runtime::Snapshot>>& loaded);
  Result<> switch_to(const std::shared_ptr<const runtime::Snapshot>& next);
  void record_reload(bool succeeded);

  void begin_upgrade();
  void finish_upgrade(const Result<pid_t>& successor);

  void on_stop_timer();
  void begin_drain();
  bool stopping() const { return state_ >= State::kLeaving; }

  net::Loop& loop_;
  const std::optional<ConfigSource> source_;
  State state_ = State::kStarting;
  bool reload_wanted_ = false;
  bool upgrade_wanted_ = false;
  bool interrupted_ = false;

  net::Watcher reload_signal_;
  net::Watcher reopen_signal_;
  net::Watcher upgrade_signal_;
  net::Watcher terminate_signal_;
  net::Watcher interrupt_signal_;

  std::unique_ptr<PidFile> pid_file_;
  Service service_;
  std::unique_ptr<Successor> successor_;
  net::Timer stop_timer_;
  Background loader_{/*threads=*/1, /*queue_limit=*/1};
  net::Pending loading_;
};

}  // namespace twostep::server
