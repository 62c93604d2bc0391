#pragma once

#include <array>

#include "base/bytes.h"

namespace twostep::quic {

/// The protocol on a connection's streams. It is called from `Connection::receive` and `Connection::send`.
class Application {
 public:
  static constexpr size_t kMostPieces = 8;

  /// Bytes of one stream, which stay put until they are acknowledged or the stream is reset.
  struct Offer {
    int64_t stream = -1;  // Negative if nothing is ready.
    std::array<Bytes, kMostPieces> pieces;
    size_t piece_count = 0;
    bool ends = false;
  };

  /// Why a stream takes nothing of an offer.
  enum class Obstacle : uint8_t { kFlowControl, kStopped };

  virtual void on_stream_data(int64_t stream, Bytes data, bool ends) = 0;
  virtual void on_stream_reset(int64_t stream) = 0;
  virtual void on_stream_acknowledged(int64_t stream, uint64_t bytes) = 0;
  virtual void on_stream_credit(int64_t stream) = 0;
  virtual void on_stream_closed(int64_t stream, uint64_t error) = 0;

  /// The client may now have opened this many two-way streams in all.
  virtual void on_stream_limit(uint64_t streams) = 0;

  // These three come in the middle of a packet, when they may call nothing of the connection but `close`.
  virtual void make_offer(Offer& offer) = 0;
  virtual void on_taken(int64_t stream, size_t bytes, bool ended) = 0;
  virtual void on_obstacle(int64_t stream, Obstacle obstacle) = 0;

 protected:
  ~Application() = default;
};

}  // namespace twostep::quic
