#include "quic/sender.h"

#include <utility>

#include "quic/native.h"
#include "quic/packet_header.h"

namespace twostep::quic {
namespace {

// A connection that sends less would spend more on probes than it could gain.
constexpr size_t kBytesBeforeProbing = 16 << 10;

/// Fills one datagram from as many streams as it takes. Returns its size, zero or an error.
ngtcp2_ssize write_datagram(ngtcp2_conn* connection, StreamTurn& turn, ngtcp2_path& path, MutableBytes room,
                            Instant now) {
  while (true) {
    ngtcp2_conn_get_max_data_left(connection) != 0 ? turn.begin() : turn.end();
    // Padding makes a packet that is nearly full as long as the others of its run.
    uint32_t flags = NGTCP2_WRITE_STREAM_FLAG_MORE;
    if (turn.stream() >= 0) flags |= NGTCP2_WRITE_STREAM_FLAG_PADDING;
    if (turn.ends_stream()) flags |= NGTCP2_WRITE_STREAM_FLAG_FIN;

    ngtcp2_ssize taken = -1;
    const ngtcp2_ssize size =
        ngtcp2_conn_writev_stream(connection, &path, nullptr, room.data(), room.size(), &taken, flags,
                                  turn.stream(), turn.pieces().data(), turn.pieces().size(), to_native(now));
    if (taken >= 0) turn.take(taken);
    if (size == NGTCP2_ERR_STREAM_DATA_BLOCKED) {
      turn.end_at(Application::Obstacle::kFlowControl);
    } else if (size == NGTCP2_ERR_STREAM_SHUT_WR || size == NGTCP2_ERR_STREAM_NOT_FOUND) {
      turn.end_at(Application::Obstacle::kStopped);
    } else if (size != NGTCP2_ERR_WRITE_MORE) {
      return size;
    }
  }
}

}  // namespace

int Sender::send(ngtcp2_conn* connection, Application* application, Instant now, bool is_due) {
  if (!transmitter_.can_transmit()) return 0;
  const ngtcp2_conn_info info = info_of(connection);
  pacer_.refill(now, info.cwnd, to_duration(info.smoothed_rtt), info.cwnd < info.ssthresh);
  // With no room at all, an acknowledgement may still go.
  const uint64_t room = ngtcp2_conn_get_cwnd_left(connection);
  if (!is_due && room != 0 && pacer_.should_gather(room, info.cwnd, PacketBatch::kMostBytes)) return 0;
  const int error = fill_batches(connection, application, now);
  batch_.flush(transmitter_);
  return error;
}

/// ngtcp2 holds back a probe that does not fit.
size_t Sender::largest_datagram(ngtcp2_conn* connection, Instant now) {
  const bool stays_small = sent_bytes_ < kBytesBeforeProbing ||
                           black_hole_.suspects_hole(now, to_duration(ngtcp2_conn_get_pto(connection)));
  return stays_small ? kSmallestInitial : PacketBatch::kLargestDatagram;
}

int Sender::fill_batches(ngtcp2_conn* connection, Application* application, Instant now) {
  const size_t usual_size = ngtcp2_conn_get_path_max_tx_udp_payload_size(connection);
  const size_t largest = largest_datagram(connection, now);
  NativePath path;
  StreamTurn turn(application);
  while (pacer_.may_send()) {
    const ngtcp2_ssize size = write_datagram(connection, turn, path, batch_.room().first(largest), now);
    if (size <= 0) return static_cast<int>(size);
    pacer_.spend(size);
    sent_bytes_ += size;
    const bool is_probe = std::cmp_greater(size, usual_size);
    if (!is_probe && std::cmp_greater(size, kSmallestInitial)) black_hole_.note_large_datagram(now);
    batch_.add(NativePath::read(path), size, is_probe);
    if (!batch_.full()) continue;
    batch_.flush(transmitter_);
    if (!transmitter_.can_transmit()) break;
  }
  return 0;
}

}  // namespace twostep::quic
