#include "net/closer.h"

#include <algorithm>

#include "net/socket.h"

namespace twostep::net {
namespace {

using namespace std::chrono_literals;

// A peer that is still sending has not seen our last words. It gets this long between bytes, and in all.
constexpr Duration kLingerPause = 1s;
constexpr Duration kLingerTotal = 30s;

// The kernel does not say when its queue empties, so we ask.
constexpr Duration kPollInterval = 100ms;

}  // namespace

Closer::Closer(Stream& stream, Ending ending, Duration patience, std::function<void()> on_closed)
    : stream_(stream),
      ending_(ending),
      patience_(patience),
      on_closed_(std::move(on_closed)),
      timer_(stream.loop(), [this] { check(); }),
      began_(stream.loop().now()),
      last_input_(began_) {
  stream_.set_handler(*this);
  ending == Ending::kCut ? stream_.flush() : stream_.end_output();
  stream_.resume_reading();
  timer_.start({});
}

void Closer::on_input() {
  stream_.input().clear();
  last_input_ = stream_.loop().now();
  if (stream_.input_ended()) check();
}

void Closer::check() {
  const Instant now = stream_.loop().now();
  const bool peer_done = stream_.input_ended() || ending_ == Ending::kQuiet;
  if (stream_.write_failed() || (ending_ != Ending::kCut && peer_done && !stream_.congested()))
    return finish();

  if (stream_.congested() || unacknowledged_bytes(stream_.socket()) != 0) {
    const Duration stalled = std::min(stream_.time_since_delivery(), now - began_);
    if (stalled < patience_) return timer_.start(std::clamp(stalled, kPollInterval, kLingerPause));
    ending_ = Ending::kCut;
  }
  if (ending_ == Ending::kCut || now - last_input_ >= kLingerPause || now - began_ >= kLingerTotal) {
    return finish();
  }
  timer_.start(last_input_ + kLingerPause - now);
}

void Closer::give_up() {
  if (stream_.congested() || stream_.socket_bytes() != 0) ending_ = Ending::kCut;
  finish();
}

void Closer::finish() {
  timer_.stop();
  ending_ == Ending::kCut ? stream_.abort() : stream_.close();
  on_closed_();
}

}  // namespace twostep::net
