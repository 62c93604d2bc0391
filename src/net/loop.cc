#include "net/loop.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <utility>

#include <event2/event.h>

#include "base/log.h"

namespace twostep::net {
namespace {

constexpr Duration kLeastCostlyShare = std::chrono::microseconds(500);
constexpr ptrdiff_t kHelloSearch = 32;

[[noreturn]] void exit_for_lack_of_descriptors() {
  log::error("cannot create an event loop; raise the limit on open files");
  log::flush();
  std::_Exit(EXIT_FAILURE);
}

event_base* new_event_base() {
  event_config* config = event_config_new();
  event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
  event_base* base = event_base_new_with_config(config);
  event_config_free(config);
  if (base == nullptr) exit_for_lack_of_descriptors();
  return base;
}

}  // namespace

Mailbox::Mailbox() : doorbell_(eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)) {
  if (!doorbell_) exit_for_lack_of_descriptors();
}

void Mailbox::post(std::function<void()> task) {
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  if (tasks_.empty()) eventfd_write(doorbell_.get(), 1);
  tasks_.push_back(std::move(task));
}

void Mailbox::run_tasks() {
  std::vector<std::function<void()>> tasks;
  {
    const std::lock_guard lock(mutex_);
    eventfd_t rings = 0;
    eventfd_read(doorbell_.get(), &rings);
    tasks.swap(tasks_);
  }
  for (const auto& task : tasks) task();
}

void Mailbox::close() {
  std::vector<std::function<void()>> dropped;  // Destroyed after the lock is released.
  const std::lock_guard lock(mutex_);
  closed_ = true;
  dropped.swap(tasks_);
}

Loop::Loop()
    : base_(new_event_base()),
      mailbox_(std::make_shared<Mailbox>()),
      doorbell_(event_new(
          base_, mailbox_->doorbell_.get(), EV_READ | EV_PERSIST,
          [](int, short, void* mailbox) { static_cast<Mailbox*>(mailbox)->run_tasks(); }, mailbox_.get())) {
  event_add(doorbell_, nullptr);
}

Loop::~Loop() {
  mailbox_->close();
  finish_turn();
  event_free(doorbell_);
  event_base_free(base_);
}

void Loop::run() {
  running_ = true;
  finish_turn();
  while (running_) {
    now_ = {};
    event_base_loop(base_, costly_.empty() ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
    finish_turn();
    if (!costly_.empty()) run_costly_work();
  }
}

void Loop::run_first(Queue& queue) {
  Deferred* work = queue.front();
  queue.pop_front();
  if (work == nullptr) return;
  work->slot_ = nullptr;
  work->run_deferred();
}

bool Loop::yield_to_next_hello(Deferred& work) {
  const auto near = std::views::take(costly_, kHelloSearch);
  const auto hello =
      std::ranges::find_if(near, [](Deferred* each) { return each != nullptr && each->answers_hello(); });
  if (hello == near.end() || work.scheduled()) return false;
  for (Deferred* each : {&work, std::exchange(*hello, nullptr)}) each->slot_ = &costly_.emplace_front(each);
  overdue_ += 2;
  return true;
}

void Loop::run_costly_work() {
  // As long as the rest of the turn took, so that neither kind of work can starve the other.
  const Instant turn_began = now();
  now_ = Clock::now();
  const Instant deadline = now_ + std::max(now_ - turn_began, kLeastCostlyShare);
  while (!costly_.empty() && (overdue_ > 0 || now() < deadline)) {
    if (overdue_ > 0) --overdue_;
    run_first(costly_);
    finish_turn();
    now_ = {};
  }
}

void Loop::finish_turn() {
  while (!deferred_.empty() || !retired_.empty()) {
    while (!deferred_.empty()) run_first(deferred_);
    // In order, so that a part goes before the whole that it refers to. A destructor may retire more.
    for (size_t i = 0; i < retired_.size(); ++i) retired_[i].reset();
    retired_.clear();
  }
}

}  // namespace twostep::net
