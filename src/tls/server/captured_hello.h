#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace twostep::tls {

/// The TLS records or QUIC datagrams in a capture as people save or paste it: raw bytes, hex with any usual
/// punctuation, or a dump with offsets from xxd, hexdump -C, Wireshark or OpenSSL. A hello without a record
/// header gets one.
Result<std::string> read_captured_hello(std::string_view capture);

/// Whether `bytes` begin with a long header of QUIC version 1.
bool is_quic_packet(std::string_view bytes);

}  // namespace twostep::tls
