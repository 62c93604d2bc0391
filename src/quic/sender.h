#pragma once

#include "quic/black_hole_detector.h"
#include "quic/pacer.h"
#include "quic/packet_batch.h"
#include "quic/stream_turn.h"

namespace twostep::quic {

/// Has ngtcp2 write one connection's datagrams, and decides when and how large.
class Sender {
 public:
  /// Both must outlive it.
  Sender(PacketBatch& batch, Transmitter& transmitter) : batch_(batch), transmitter_(transmitter) {}

  /// Transmits what the windows and the pacer allow. Unless a timer `is_due`, it may wait for a fuller batch.
  /// `application` may be null. Returns ngtcp2's error, or zero.
  int send(ngtcp2_conn* connection, Application* application, Instant now, bool is_due);

  /// When the pacer lets it go on, if that is what stopped it.
  Instant deadline() const { return pacer_.may_send() ? Instant::max() : pacer_.next_time(); }

  /// Data of a stream has been acknowledged, or no longer needs to be.
  void note_delivery() { black_hole_.note_delivery(); }

 private:
  size_t largest_datagram(ngtcp2_conn* connection, Instant now);
  int fill_batches(ngtcp2_conn* connection, Application* application, Instant now);

  PacketBatch& batch_;
  Transmitter& transmitter_;
  Pacer pacer_;
  BlackHoleDetector black_hole_;
  uint64_t sent_bytes_ = 0;
};

}  // namespace twostep::quic
