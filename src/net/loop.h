#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "base/file.h"
#include "base/memory_tally.h"
#include "base/time.h"

struct event;
struct event_base;

namespace twostep::net {

class Loop;

/// Lets other threads run code on a loop. It may outlive the loop; tasks are then dropped.
class Mailbox {
 public:
  Mailbox();

  void post(std::function<void()> task);

 private:
  friend class Loop;

  void run_tasks();
  void close();

  Descriptor doorbell_;
  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  bool closed_ = false;
};

/// Work that waits until the loop has handled the events in hand. Destruction cancels it.
class Deferred {
 public:
  Deferred() = default;
  Deferred(const Deferred&) = delete;
  Deferred& operator=(const Deferred&) = delete;

  bool scheduled() const { return slot_ != nullptr; }

 protected:
  virtual ~Deferred() {
    if (scheduled()) *slot_ = nullptr;
  }
  virtual void run_deferred() = 0;

  /// Whether it will answer a ClientHello, and so may need a signature.
  virtual bool answers_hello() const { return false; }

 private:
  friend class Loop;

  Deferred** slot_ = nullptr;  // In a deque, whose other entries stay put as its ends change.
};

/// An object that may end in one of its own callbacks, and so is destroyed later by the loop.
class Retirable {
 public:
  virtual ~Retirable() = default;
};

enum class MemoryPressure : uint8_t {
  kNone,
  kShort,      // Reads and windows should be small.
  kExhausted,  // Nothing may be read for the few milliseconds until some is freed.
};

class MemoryGauge {
 public:
  virtual MemoryPressure pressure() = 0;

  /// Says that what the kernel holds for one socket has changed.
  virtual void count_socket_bytes(size_t before, size_t after) = 0;

 protected:
  ~MemoryGauge() = default;
};

/// One thread's event loop. Only `mailbox()` and its result may be used from other threads.
class Loop {
 public:
  Loop();
  ~Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  /// Handles events until `stop`.
  void run();
  void stop() { running_ = false; }

  /// The time at which this turn of the loop first asked.
  Instant now() {
    if (now_ == Instant{}) now_ = Clock::now();
    return now_;
  }

  /// Runs `work` once at the end of this turn, however often it is asked for.
  void defer(Deferred& work) { enqueue(deferred_, work); }

  /// The same for work that costs as much as dozens of requests, such as a handshake. It runs in order, after
  /// all else, and a burst of it is spread over turns.
  void defer_costly(Deferred& work) { enqueue(costly_, work); }

  /// If a hello is waiting among the next costly work, answers it first and runs `work` straight after, both
  /// in this turn. Their signatures can then be made together.
  bool yield_to_next_hello(Deferred& work);

  /// Destroys `object` at the end of this turn, after deferred work.
  void retire(std::unique_ptr<Retirable> object) { retired_.push_back(std::move(object)); }

  /// Runs deferred work and destroys what was retired, as the end of every turn does.
  void finish_turn();

  /// Without a gauge there is never any pressure.
  void set_memory_gauge(MemoryGauge* gauge) { memory_gauge_ = gauge; }
  bool short_of_memory() const { return memory_pressure() != MemoryPressure::kNone; }
  MemoryGauge* memory_gauge() const { return memory_gauge_; }
  MemoryPressure memory_pressure() const {
    return memory_gauge_ != nullptr ? memory_gauge_->pressure() : MemoryPressure::kNone;
  }

  /// Whether a read should be cut short, before which the thread held `tally_before`. One read can swell to
  /// megabytes, so it is not enough that the next will wait.
  bool has_outgrown_memory(size_t tally_before) const {
    constexpr size_t kMostGrowthWhenExhausted = 512 << 10;
    return memory_tally.total() > tally_before + kMostGrowthWhenExhausted &&
           memory_pressure() == MemoryPressure::kExhausted;
  }

  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }
  event_base* base() const { return base_; }

 private:
  using Queue = std::deque<Deferred*>;

  static void enqueue(Queue& queue, Deferred& work) {
    if (!work.scheduled()) work.slot_ = &queue.emplace_back(&work);
  }
  static void run_first(Queue& queue);
  void run_costly_work();

  event_base* base_;
  std::shared_ptr<Mailbox> mailbox_;
  event* doorbell_;
  Queue deferred_;
  Queue costly_;
  size_t overdue_ = 0;  // How much of it must run whatever the time.
  std::vector<std::unique_ptr<Retirable>> retired_;
  MemoryGauge* memory_gauge_ = nullptr;
  Instant now_{};
  bool running_ = false;
};

}  // namespace twostep::net
