#include "server/process/worker_pool.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <list>
#include <utility>

#include "base/log.h"
#include "base/text.h"

namespace twostep::server {
namespace {

using overload::Resource;

constexpr metrics::Family kMemoryBudget{"twostep_memory_budget_bytes", "The value of limits.memory.",
                                        metrics::Type::kGauge};
constexpr metrics::Family kSocketMemory{"twostep_socket_memory_bytes",
                                        "The kernel's memory in the sockets of stalled transfers.",
                                        metrics::Type::kGauge};
constexpr metrics::Family kDescriptorsBudget{
    "twostep_descriptors_budget", "The limit on open files, less what is reserved.", metrics::Type::kGauge};
constexpr metrics::Family kDescriptorsUsed{"twostep_descriptors_used", "Sockets of clients and to backends.",
                                           metrics::Type::kGauge};
constexpr metrics::Family kAcceptPauses{"twostep_accept_pauses_total",
                                        "Times that accepting paused for lack of descriptors or memory."};

// Each connection soon costs its worker a handshake, so more would only lengthen the queue of those.
constexpr size_t kAcceptsPerWorkerAndTurn = 8;
constexpr size_t kManyWorkers = 16;
constexpr auto kPauseWarningInterval = std::chrono::seconds(10);

constexpr size_t kDescriptorsPerWorker = 4;   // epoll, libevent's signal pipe, and the mailbox.
constexpr size_t kDescriptorsMeanwhile = 64;  // For what running workers open while the new ones start.

/// What the process keeps open without any traffic. Each server may have a health check or a probe.
size_t standing_descriptors(const runtime::Snapshot& snapshot, const net::DatagramPlan& datagrams,
                            size_t workers) {
  constexpr size_t kStreamsAndFiles =
      6;  // The standard three, the metrics address, the log and the pid file.
  size_t count = kStreamsAndFiles + kDescriptorsPerWorker * (workers + 1) + snapshot.dispatchers.size();
  for (const auto& servers : snapshot.upstreams) count += servers->servers().size();
  for (const auto& port : datagrams.ports) count += port.sockets.size();
  return count + datagrams.switchboard.descriptors();
}

/// libevent ends the process if it cannot make a loop, so a running server tries the descriptors first.
Result<> check_descriptors_for(size_t new_workers) {
  std::vector<Descriptor> trial(new_workers * kDescriptorsPerWorker + kDescriptorsMeanwhile);
  for (Descriptor& descriptor : trial) {
    descriptor = Descriptor(eventfd(0, EFD_CLOEXEC));
    if (descriptor) continue;
    const std::string cause = error_text(errno);
    return fail("adding workers takes {} free descriptors: {}; raise the limit on open files", trial.size(),
                cause);
  }
  return {};
}

}  // namespace

/// Accepts connections on the thread of `host`, and deals each to the next worker. A worker is handed all
/// that it was dealt in a turn at once, since waking it costs more than accepting.
class WorkerPool::Dealer final : net::Deferred {
 public:
  Dealer(Worker& host, overload::Arbiter& arbiter)
      : host_(host), arbiter_(arbiter), pauses_(host.registry().value(kAcceptPauses)) {}

  void start(const SocketList& sockets, std::span<Worker* const> workers) {
    workers_.assign(workers.begin(), workers.end());
    hands_.resize(workers.size());
    for (size_t listener = 0; listener < sockets.size(); ++listener) {
      const auto deal = [this, listener](Descriptor socket, std::optional<Endpoint> peer) {
        hands_[next_worker()].emplace_back(
            listener, ingress::Arrival{std::move(socket), peer, arbiter_.take(Resource::kDescriptors),
                                       arbiter_.take(Resource::kConnections)});
        host_.loop().defer(*this);
      };
      acceptors_.emplace_back(host_.loop(), sockets[listener], kAcceptsPerWorkerAndTurn * workers.size(),
                              net::Acceptor::Callbacks{deal, [this](int error) { note_pause(error); },
                                                       [this] { return arbiter_.can_accept(); }});
    }
  }

  void empty_queues_except(const SocketList& staying) {
    for (net::Acceptor& acceptor : acceptors_) {
      if (std::ranges::find(staying, acceptor.socket()) == staying.end()) acceptor.empty_queue();
    }
  }

  void stop() {
    acceptors_.clear();
    hand_over();
  }

 private:
  /// Among many workers, accepting is a large job of its own. The host then takes at most one of the
  /// connections that it accepts in a turn, so the further it falls behind, the smaller its share.
  size_t next_worker() {
    const size_t next = dealt_++ % workers_.size();
    const bool is_excused =
        workers_.size() >= kManyWorkers && workers_[next] == &host_ && !hands_[next].empty();
    return is_excused ? next_worker() : next;
  }

  void hand_over() {
    for (size_t i = 0; i < workers_.size(); ++i) {
      if (!hands_[i].empty()) workers_[i]->accept(std::exchange(hands_[i], {}));
    }
  }

  void run_deferred() override { hand_over(); }

  void note_pause(int error) {
    pauses_.add();
    arbiter_.relieve({Resource::kDescriptors});  // The limit may have been lowered.
    if (host_.loop().now() < next_warning_) return;
    next_warning_ = host_.loop().now() + kPauseWarningInterval;
    log::warning("cannot accept connections for now; raise the limit on open files (ulimit -n, LimitNOFILE)",
                 {{"cause", error_text(error)}});
  }

  Worker& host_;
  overload::Arbiter& arbiter_;
  metrics::Value& pauses_;
  std::vector<Worker*> workers_;
  std::vector<Worker::Arrivals> hands_;  // By worker.
  std::list<net::Acceptor> acceptors_;
  size_t dealt_ = 0;
  Instant next_warning_{};
};

WorkerPool::WorkerPool(net::Loop& control)
    : control_(control.mailbox()), arbiter_(std::make_unique<overload::Arbiter>(control)) {}

WorkerPool::~WorkerPool() {
  // The first worker must be done with the others before they go.
  if (!dealer_) return;
  workers_.front()->run([this] { dealer_->stop(); });
  workers_.front().reset();
}

std::vector<Worker*> WorkerPool::everyone() const {
  std::vector<Worker*> workers(workers_.size());
  std::ranges::transform(workers_, workers.begin(), [](const auto& worker) { return worker.get(); });
  return workers;
}

Result<> WorkerPool::grow_to(size_t count) {
  if (!workers_.empty() && count > workers_.size()) {
    if (auto room = check_descriptors_for(count - workers_.size()); !room) return room;
  }
  while (workers_.size() < count) {
    auto worker = std::make_unique<Worker>(*arbiter_);
    if (auto started = worker->start(workers_.size()); !started) return started;
    workers_.push_back(std::move(worker));
  }
  return {};
}

void WorkerPool::serve(std::shared_ptr<const runtime::Snapshot> snapshot, SocketList sockets,
                       net::DatagramPlan datagrams, std::function<void()> done) {
  if (!dealer_) dealer_ = std::make_unique<Dealer>(*workers_.front(), *arbiter_);
  const config::Limits& limits = snapshot->config->limits;
  arbiter_->set_limits({.connections = limits.connections,
                        .handshakes = limits.handshakes,
                        .memory = limits.memory,
                        .socket_memory = limits.socket_memory,
                        .disk = limits.buffer_disk,
                        .standing_descriptors = standing_descriptors(*snapshot, datagrams, workers_.size())});
  for (const auto& planned : datagrams.ports) {
    if (planned.port) planned.port->steer(snapshot->config->workers);
  }

  workers_.front()->run([this, workers = everyone(), snapshot = std::move(snapshot),
                         sockets = std::move(sockets), datagrams = std::move(datagrams),
                         done = std::move(done)] {
    dealer_->empty_queues_except(sockets);
    dealer_->stop();
    for (Worker* worker : workers) worker->configure(snapshot, datagrams);
    dealer_->start(sockets, std::span(workers).first(snapshot->config->workers));
    control_->post(done);
  });
}

void WorkerPool::drain(Queued queued, Duration patience, std::function<void()> on_empty) {
  draining_ = workers_.size();
  const auto count_down = [this, on_empty = std::move(on_empty)] {
    if (--draining_ == 0) on_empty();
  };
  workers_.front()->run([this, workers = everyone(), queued, patience, count_down] {
    if (queued == Queued::kServe) dealer_->empty_queues_except({});
    dealer_->stop();
    for (Worker* worker : workers) {
      if (queued == Queued::kLeaveToSuccessor) worker->leave_sockets();
      worker->drain(patience, [control = control_, count_down] { control->post(count_down); });
    }
  });
}

void WorkerPool::end_patience() {
  workers_.front()->run([workers = everyone()] {
    for (Worker* worker : workers) worker->end_patience();
  });
}

void WorkerPool::add_to(metrics::Scrape& scrape) const {
  for (const auto& worker : workers_) worker->registry().add_to(scrape);
  metrics::Registry now;
  const overload::Quota& descriptors = arbiter_->quota(Resource::kDescriptors);
  now.value(kMemoryBudget).set(static_cast<int64_t>(arbiter_->quota(Resource::kMemory).limit()));
  now.value(kSocketMemory).set(static_cast<int64_t>(arbiter_->quota(Resource::kSocketMemory).get()));
  now.value(kDescriptorsBudget).set(static_cast<int64_t>(descriptors.limit()));
  now.value(kDescriptorsUsed).set(static_cast<int64_t>(descriptors.get()));
  now.add_to(scrape);
}

}  // namespace twostep::server
