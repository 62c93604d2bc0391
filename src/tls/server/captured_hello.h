#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace twostep::tls {

/// The TLS records in a capture as people save or paste it: raw bytes, hex with any usual punctuation, or a
/// dump with offsets from xxd, hexdump -C, Wireshark or OpenSSL. A hello without a record header gets one.
Result<std::string> read_captured_hello(std::string_view capture);

}  // namespace twostep::tls
