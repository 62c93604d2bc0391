#pragma once

#include <ngtcp2/ngtcp2.h>

#include <algorithm>
#include <optional>
#include <span>

#include "quic/application.h"

namespace twostep::quic {

/// Keeps an application's offer over as many packets as it fills. Were streams to take turns by the packet,
/// each batch and each acknowledgement would wake them all.
class StreamTurn {
 public:
  /// Without an application, it never has a stream.
  explicit StreamTurn(Application* application) : application_(application) {}
  ~StreamTurn() { end(); }
  StreamTurn(const StreamTurn&) = delete;
  StreamTurn& operator=(const StreamTurn&) = delete;

  /// Asks for an offer, unless one is in hand.
  void begin() {
    if (application_ == nullptr || stream_ >= 0) return;
    Application::Offer offer;
    application_->make_offer(offer);
    stream_ = offer.stream;
    ends_ = offer.ends;
    left_ = std::span(pieces_).first(offer.piece_count);
    std::ranges::transform(std::span(offer.pieces).first(offer.piece_count), left_.begin(), [](Bytes piece) {
      return ngtcp2_vec{const_cast<uint8_t*>(piece.data()), piece.size()};
    });
  }

  /// Negative if there is no offer.
  int64_t stream() const { return stream_; }
  std::span<const ngtcp2_vec> pieces() const { return left_; }
  bool ends_stream() const { return ends_; }

  /// The first `bytes` of what is left have gone into a packet.
  void take(size_t bytes) {
    taken_ = taken_.value_or(0) + bytes;
    for (; !left_.empty() && bytes >= left_.front().len; left_ = left_.subspan(1)) bytes -= left_.front().len;
    if (left_.empty()) return end();
    left_.front().base += bytes;
    left_.front().len -= bytes;
  }

  void end() {
    if (taken_) application_->on_taken(stream_, *taken_, ends_ && left_.empty());
    stream_ = -1;
    left_ = {};
    taken_.reset();
    ends_ = false;
  }

  void end_at(Application::Obstacle obstacle) {
    const int64_t stream = stream_;
    end();
    application_->on_obstacle(stream, obstacle);
  }

 private:
  Application* application_;
  int64_t stream_ = -1;
  std::array<ngtcp2_vec, Application::kMostPieces> pieces_{};
  std::span<ngtcp2_vec> left_;
  std::optional<size_t> taken_;  // Zero for the end of a stream alone.
  bool ends_ = false;
};

}  // namespace twostep::quic
