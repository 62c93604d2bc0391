#include "server/process/worker.h"

#include <pthread.h>

#include "base/background.h"

namespace twostep::server {
namespace {

constexpr metrics::Family kAccepts{"twostep_accepts_total", "Client connections given to each worker."};
constexpr auto kDrainPoll = std::chrono::milliseconds(50);

thread_local const Worker* current_worker = nullptr;

}  // namespace

Worker::Worker(overload::Arbiter& arbiter)
    : arbiter_(arbiter), loop_(std::in_place), mailbox_(loop_->mailbox()) {}

Worker::~Worker() {
  if (!thread_.joinable()) return;
  mailbox_->post([this] { loop_->stop(); });
  thread_.join();
}

Result<> Worker::start(size_t index) {
  return start_thread([this, index] { serve(index); }).map([this](std::thread&& thread) {
    thread_ = std::move(thread);
  });
}

bool Worker::is_current_thread() const { return current_worker == this; }

void Worker::serve(size_t index) {
  current_worker = this;
  pthread_setname_np(pthread_self(), fmt::format("worker-{}", index).c_str());
  accepts_ = &registry_.value(kAccepts, {{"worker", std::to_string(index)}});
  proxy_.emplace(*loop_, registry_, arbiter_, index);
  drain_poll_.emplace(*loop_, [this] { drain_when_due(); });
  loop_->run();
  // These hold buffers from this thread's pool.
  drain_poll_.reset();
  proxy_.reset();
  loop_.reset();
}

void Worker::run(std::function<void()> task) {
  if (is_current_thread()) return task();
  mailbox_->post(std::move(task));
}

void Worker::configure(std::shared_ptr<const runtime::Snapshot> snapshot, net::DatagramPlan datagrams) {
  run([this, snapshot = std::move(snapshot), datagrams = std::move(datagrams)] {
    proxy_->configure(*snapshot, datagrams);
  });
}

void Worker::leave_sockets() {
  run([this] { proxy_->leave_sockets(); });
}

void Worker::accept(Arrivals arrivals) {
  // Shared only because a std::function must be copyable.
  run([this, held = std::make_shared<Arrivals>(std::move(arrivals))] {
    accepts_->add(std::ssize(*held));
    for (auto& [listener, arrival] : *held) proxy_->accept(listener, std::move(arrival));
  });
}

void Worker::drain(Duration patience, std::function<void()> on_empty) {
  run([this, patience, on_empty = std::move(on_empty)] {
    drain_due_ = loop_->now() + patience;
    on_empty_ = on_empty;
    drain_when_due();
  });
}

void Worker::end_patience() {
  run([this] { drain_due_ = {}; });
}

void Worker::drain_when_due() {
  if (proxy_->clients().size() > 0 && loop_->now() < drain_due_) return drain_poll_->start(kDrainPoll);
  proxy_->clients().drain(std::move(on_empty_));
}

}  // namespace twostep::server
