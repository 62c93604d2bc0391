#pragma once

#include <functional>

#include "net/stream.h"
#include "net/timer.h"

namespace twostep::net {

enum class Ending : uint8_t {
  kClean,  // What is queued, close_notify, and then a wait for the peer's own end.
  kQuiet,  // The same without the wait, for a peer that has nothing on its way.
  kCut,    // What is queued, then a reset: the data was cut short and must not look whole.
};

/// Takes a stream over and closes it without losing what was written. Closing a socket on which data
/// then arrives makes the kernel send a reset and drop its queue (RFC 9112 §9.6).
class Closer final : Stream::Handler {
 public:
  /// Gives up on a peer that accepts nothing for `patience`. `on_closed` is called from the loop.
  Closer(Stream& stream, Ending ending, Duration patience, std::function<void()> on_closed);

  /// Closes now, and calls `on_closed`. If much output is unsent, it is with a reset, which frees it.
  void give_up();

 private:
  void on_input() override;
  void on_drained() override { check(); }
  void on_failure(const Stream::Failure&) override { finish(); }

  void check();
  void finish();

  Stream& stream_;
  Ending ending_;
  Duration patience_;
  std::function<void()> on_closed_;
  Timer timer_;
  Instant began_;
  Instant last_input_;
};

}  // namespace twostep::net
