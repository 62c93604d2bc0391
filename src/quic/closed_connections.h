#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "base/address.h"
#include "base/time.h"
#include "quic/connection_id.h"

namespace twostep::quic {

/// Remembers connections for a moment after their end (RFC 9000 §10.2), so that a lost farewell is repeated
/// and a late Initial begins nothing.
class ClosedConnections {
 public:
  static constexpr size_t kMostKept = 1024;
  static constexpr Duration kKeptFor = std::chrono::seconds(3);
  static constexpr uint8_t kMostRepeats = 3;

  /// `farewell` is the last datagram that was sent to `client`, or empty if the end was silent.
  void add(std::vector<ConnectionId> ids, const Endpoint& client, Bytes farewell, Instant now);

  /// Nothing if `id` is not known. Otherwise the answer to a datagram from `sender`, which may be empty.
  std::optional<Bytes> answer(const ConnectionId& id, const Endpoint& sender, Instant now);

 private:
  struct Entry {
    std::vector<ConnectionId> ids;
    Endpoint client;
    std::vector<uint8_t> farewell;
    Instant closed;
    uint8_t repeats = 0;
  };

  void forget_oldest();
  void forget_expired(Instant now);

  std::deque<Entry> entries_;  // Oldest first.
  std::unordered_map<ConnectionId, Entry*, ConnectionIdHash> by_id_;
};

}  // namespace twostep::quic
