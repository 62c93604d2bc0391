#pragma once

#include <cstddef>

namespace twostep::ingress {

/// One direction of a tunnel, which ends on its own. `Stream` is `net::Stream`, or anything that behaves like
/// it.
template <typename Stream>
class Relay {
 public:
  Relay(Stream& from, Stream& to) : from_(from), to_(to) {}

  /// How much the source may read.
  size_t room() const { return to_.output_room(); }

  /// Passes on what the source has, its end included, and returns how many bytes that was.
  size_t pass_input() const {
    const size_t size = from_.input().size();
    to_.write(from_.input().bytes());
    from_.input().clear();
    if (!from_.input_ended()) return size;
    // An end that anyone on the path could have forged must not be vouched for.
    if (from_.input_end_unproven()) {
      to_.end_output_unproven();
    } else {
      to_.end_output();
    }
    return size;
  }

  /// The sink has room again.
  void resume() const { from_.resume_reading(); }

  /// Whether the source has ended and all has been passed on, or the sink is gone.
  bool is_over() const {
    return to_.write_failed() ||
           (from_.input_ended() && from_.input().empty() && to_.output_ended() && !to_.congested());
  }

 private:
  Stream& from_;
  Stream& to_;
};

}  // namespace twostep::ingress
