#pragma once

#include <optional>

#include "quic/connection_id.h"

namespace twostep::quic {

/// RFC 9000 §14.1: the least that a datagram with a client's Initial holds, and that every path carries.
inline constexpr size_t kSmallestInitial = 1200;

/// What can be read without keys of a datagram's first packet. It points into the datagram.
struct PacketHeader {
  enum class Kind : uint8_t {
    kShort,
    kInitial,       // One that could begin a connection.
    kOtherLong,     // Of QUIC version 1.
    kOtherVersion,  // Its IDs may be longer than a `ConnectionId`.
  };

  /// Nothing for what a server must ignore.
  static std::optional<PacketHeader> parse(Bytes datagram);

  Kind kind = Kind::kShort;
  Bytes destination;
  Bytes source;
  Bytes token;
  size_t datagram_size = 0;
};

}  // namespace twostep::quic
