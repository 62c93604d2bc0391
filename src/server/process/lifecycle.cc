#include "server/process/lifecycle.h"

#include <unistd.h>

#include <csignal>

#include "server/process/about.h"
#include "server/process/system.h"
#include "upstream/health_handover.h"

namespace twostep::server {
namespace {

using metrics::Family;
using metrics::Type;

constexpr Family kReloads{"twostep_reloads_total", "Reloads of the configuration."};
constexpr Family kLastReloadSuccessful{"twostep_last_reload_successful",
                                       "0 if the last reload was refused, else 1.", Type::kGauge};
constexpr Family kConfigLoaded{"twostep_config_loaded_timestamp_seconds",
                               "When the running configuration was loaded, in Unix time.", Type::kGauge};
constexpr Family kUpgradeFailures{"twostep_upgrade_failures_total",
                                  "Upgrades that were refused, or whose new process did not start."};

void start_series(metrics::Registry& registry) {
  for (const char* result : {"success", "failure"}) registry.value(kReloads, {{"result", result}});
  registry.value(kUpgradeFailures);
  registry.value(kLastReloadSuccessful).set(1);
  registry.value(kConfigLoaded).set(std::time(nullptr));
}

using SnapshotPtr = std::shared_ptr<const runtime::Snapshot>;

Result<SnapshotPtr> load_again(const ConfigSource& source, const runtime::Snapshot& running) {
  const config::Loaded loaded = source.load();
  for (const std::string& warning : loaded.warnings) log::warning(warning);
  for (const std::string& error : loaded.errors) log::error(error);
  if (!loaded.config) return fail("{} has errors", source.name);
  if (loaded.config->user != running.config->user) return fail("`user` changed, which takes a restart");
  return runtime::Snapshot::prepare(loaded.config, &running).map_error([&](const std::string& error) {
    return config::without_secrets(*loaded.config, error);
  });
}

/// Null if the configuration asks for none.
Result<std::unique_ptr<PidFile>> open_pid_file(const config::Config& config, Descriptor inherited = {}) {
  if (config.pid_file.empty()) return nullptr;
  return PidFile::open(config.pid_file, std::move(inherited));
}

Result<> write_own_pid(const std::unique_ptr<PidFile>& file) {
  return file ? file->write_own_pid() : Result<>();
}

/// The access log is opened only as the user, who could otherwise have root follow a link to any file.
Result<SnapshotPtr> prepare_as_user(const std::shared_ptr<const config::Config>& config) {
  if (config->user.empty()) return runtime::Snapshot::prepare(config, nullptr);
  bool is_user = false;
  const auto give_up_root = [&] { return become_user(config->user).map([&] { is_user = true; }); };
  return runtime::Snapshot::prepare(config, nullptr, give_up_root).map_error([&](const std::string& error) {
    return is_user ? fmt::format("{}; the user {} must be able to write it", error, config->user) : error;
  });
}

}  // namespace

Lifecycle::Lifecycle(net::Loop& loop, std::optional<ConfigSource> source)
    : loop_(loop),
      source_(std::move(source)),
      service_(loop),
      stop_timer_(loop, [this] { on_stop_timer(); }) {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A log at its size limit drops lines, as on a full disk.
  reload_signal_.assign<&Lifecycle::on_reload_signal>(loop, SIGHUP, EV_SIGNAL, this);
  reopen_signal_.assign<&Lifecycle::on_reopen_signal>(loop, SIGUSR1, EV_SIGNAL, this);
  upgrade_signal_.assign<&Lifecycle::on_upgrade_signal>(loop, SIGUSR2, EV_SIGNAL, this);
  terminate_signal_.assign<&Lifecycle::on_terminate_signal>(loop, SIGTERM, EV_SIGNAL, this);
  interrupt_signal_.assign<&Lifecycle::on_interrupt_signal>(loop, SIGINT, EV_SIGNAL, this);
  for (net::Watcher* signal : {&reload_signal_, &reopen_signal_, &upgrade_signal_}) {
    signal->enable(source_.has_value());
  }
}

Lifecycle::~Lifecycle() {
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGHUP, SIGUSR1, SIGUSR2, SIGTERM, SIGINT}) sigaddset(&handled, number);
  pthread_sigmask(SIG_BLOCK, &handled, nullptr);  // No other thread takes signals.
}

Result<> Lifecycle::start(const std::shared_ptr<const config::Config>& config, Inheritance inheritance) {
  raise_descriptor_limit();
  fix_malloc_thresholds();
  terminate_signal_.enable();
  interrupt_signal_.enable();
  log_build();

  // Binding comes first, so that a second copy fails before it touches the first one's files.
  auto sockets = Sockets::open(*config, std::move(inheritance.sockets));
  if (!sockets) return tl::unexpected(sockets.error());
  auto pid_file = open_pid_file(*config, std::move(inheritance.pid_file));
  if (!pid_file) return tl::unexpected(pid_file.error());
  auto snapshot = prepare_as_user(config);
  if (!snapshot) return tl::unexpected(snapshot.error());
  if (!inheritance.health.empty()) {
    const Result<> restored =
        upstream::restore_health(inheritance.health, (*snapshot)->upstreams, loop_.now());
    if (!restored) log::warning("cannot take over the backends' health: " + restored.error());
  }
  if (auto started = service_.start_workers_for(*config); !started) return started;
  if (auto written = write_own_pid(*pid_file); !written) return written;

  pid_file_ = std::move(*pid_file);
  start_series(service_.registry());
  service_.switch_to(std::move(*snapshot), std::move(*sockets),
                     [this, predecessor = inheritance.ready] { announce_start(predecessor); });
  return {};
}

void Lifecycle::announce_start(std::optional<int> predecessor) {
  if (stopping()) return;
  log::info("ready", {{"workers", service_.config().workers}});
  if (!predecessor) return resume_serving();
  // systemd hears only the main process, so the predecessor tells it.
  report_ready(*predecessor);
  state_ = State::kServing;
  begin_next_change();
}

void Lifecycle::resume_serving() {
  if (stopping()) return;
  notify_supervisor("READY=1");
  state_ = State::kServing;
  begin_next_change();
}

void Lifecycle::on_reload_signal() {
  reload_wanted_ = true;
  begin_next_change();
}

void Lifecycle::on_upgrade_signal() {
  upgrade_wanted_ = true;
  begin_next_change();
}

void Lifecycle::on_reopen_signal() {
  service_.reopen_logs();
  log::info("reopening logs");
}

void Lifecycle::begin_next_change() {
  if (!reload_wanted_ && !upgrade_wanted_) return;
  if (stopping()) return log::warning("this process is stopping, and ignores the signal");
  if (state_ != State::kServing) return;
  const auto now = std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch());
  notify_supervisor(fmt::format("RELOADING=1\nMONOTONIC_USEC={}", now.count()));
  // An upgrade reads the configuration anyway, and no stream of reloads may hold it off.
  upgrade_wanted_ ? begin_upgrade() : begin_reload();
}

void Lifecycle::begin_reload() {
  state_ = State::kReloading;
  reload_wanted_ = false;
  loading_ = net::offload(
      loop_, loader_,
      [source = *source_, running = service_.snapshot()] { return load_again(source, *running); },
      [this](const Result<SnapshotPtr>& loaded) { finish_reload(loaded); });
}

void Lifecycle::finish_reload(const Result<SnapshotPtr>& loaded) {
  if (stopping()) return;
  const Result<> switched = loaded.and_then([this](const SnapshotPtr& next) {
    return switch_to(next).map_error(
        [&](const std::string& error) { return config::without_secrets(*next->config, error); });
  });
  if (switched) return;
  log::error("reload failed, and the old configuration keeps serving: " + switched.error());
  record_reload(false);
}

Result<> Lifecycle::switch_to(const SnapshotPtr& next) {
  auto sockets = Sockets::open(*next->config, service_.sockets().for_reload());
  if (!sockets) return tl::unexpected(sockets.error());
  if (auto started = service_.start_workers_for(*next->config); !started) return started;
  if (next->config->pid_file != service_.config().pid_file) {
    auto pid_file = open_pid_file(*next->config);
    if (!pid_file) return tl::unexpected(pid_file.error());
    if (auto written = write_own_pid(*pid_file); !written) return written;
    pid_file_ = std::move(*pid_file);
  }
  service_.switch_to(next, std::move(*sockets), [this] {
    log::info("reloaded", {{"workers", service_.config().workers}});
    record_reload(true);
  });
  return {};
}

void Lifecycle::record_reload(bool succeeded) {
  metrics::Registry& registry = service_.registry();
  registry.value(kReloads, {{"result", succeeded ? "success" : "failure"}}).add();
  registry.value(kLastReloadSuccessful).set(succeeded ? 1 : 0);
  if (succeeded) registry.value(kConfigLoaded).set(std::time(nullptr));
  resume_serving();
}

void Lifecycle::begin_upgrade() {
  state_ = State::kUpgrading;
  upgrade_wanted_ = false;
  log::info("upgrading");
  auto started = Successor::start(loop_, source_->arguments, service_.sockets().for_successor(),
                                  pid_file_ ? pid_file_->fd() : -1,
                                  upstream::save_health(service_.snapshot()->upstreams),
                                  [this](const Result<pid_t>& outcome) { finish_upgrade(outcome); });
  if (!started) return finish_upgrade(tl::unexpected(started.error()));
  successor_ = std::move(*started);
}

void Lifecycle::finish_upgrade(const Result<pid_t>& successor) {
  if (successor_) loop_.retire(std::move(successor_));
  if (!successor) {
    // The new process may have got as far as writing its own.
    if (const Result<> written = write_own_pid(pid_file_); !written) log::error(written.error());
    service_.registry().value(kUpgradeFailures).add();
    log::error("upgrade failed, and this process keeps serving: " + successor.error());
    return resume_serving();
  }
  notify_supervisor(fmt::format("MAINPID={}\nREADY=1", *successor));
  log::info("upgraded; the old process is draining", {{"pid", static_cast<uint64_t>(*successor)}});
  if (reload_wanted_) kill(*successor, SIGHUP);  // The file may have changed since it was read.
  service_.hand_over([this] { loop_.stop(); });
  begin_drain();
}

void Lifecycle::on_interrupt_signal() {
  if (std::exchange(interrupted_, true)) return loop_.stop();
  on_terminate_signal();
}

void Lifecycle::on_terminate_signal() {
  if (stopping()) return service_.end_patience();
  state_ = State::kLeaving;
  successor_.reset();
  service_.fail_readiness();
  notify_supervisor("STOPPING=1");
  const config::Config& config = service_.config();
  log::info("stopping",
            {{"shutdown_delay", to_seconds(config.shutdown_delay)}, {"drain", to_seconds(config.drain)}});
  stop_timer_.start(config.shutdown_delay);
}

void Lifecycle::on_stop_timer() {
  if (state_ == State::kLeaving) {
    service_.stop([this] { loop_.stop(); });
    return begin_drain();
  }
  log::warning("the time to drain is up; closing the remaining connections");
  loop_.stop();
}

void Lifecycle::begin_drain() {
  state_ = State::kDraining;
  stop_timer_.start(service_.config().drain);
}

}  // namespace twostep::server
