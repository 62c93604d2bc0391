#pragma once

#include <functional>

#include <event2/event_struct.h>

#include "net/loop.h"

namespace twostep::net {

/// Calls back once when its deadline passes. Moving the deadline later only stores it, so a timeout on
/// lack of progress can be renewed at every read.
class Timer {
 public:
  Timer(Loop& loop, std::function<void()> on_expiry);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  /// Sets the deadline to `delay` from now, replacing any other.
  void start(Duration delay) {
    deadline_ = loop_.now() + delay;
    if (deadline_ < alarm_) set_alarm();
  }

  void stop() { deadline_ = kNever; }
  bool running() const { return deadline_ != kNever; }

 private:
  static constexpr Instant kNever = Instant::max();

  void set_alarm();
  void on_alarm();

  Loop& loop_;
  std::function<void()> on_expiry_;
  Instant deadline_ = kNever;
  Instant alarm_ = kNever;  // When libevent will call; never after the deadline.
  event event_{};
};

}  // namespace twostep::net
