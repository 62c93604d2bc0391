#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/time.h"
#include "tls/record/channel.h"

namespace twostep::tls {

/// About how much memory a handshake in progress takes, most of it BoringSSL's.
inline constexpr size_t kHandshakeBytes = 24 << 10;

enum class HandshakeStatus : uint8_t {
  kNeedInput,
  kWaiting,  // For a certificate to load, or another hello to be answered. Call `advance` again after that.
  kDone,
  kFailed,  // Any alert is queued.
};

/// Either side of a handshake: bytes in, bytes out, no socket.
class Handshake {
 public:
  virtual ~Handshake() = default;

  /// Consumes what it needs of `in` and appends to `out`. Bytes after the handshake stay in `in`.
  virtual HandshakeStatus advance(Buffer& in, Buffer& out, WallTime now) = 0;

  /// After `kDone`, once.
  virtual std::unique_ptr<Channel> take_channel() = 0;

  /// After `kDone`: whether the last output is only tickets, for which the peer does not wait.
  virtual bool output_can_wait() const { return false; }

  /// After `kFailed`: what went wrong, in words that an operator can act on.
  virtual std::string failure() const = 0;

  /// What an operator could try, if the peer hangs up now. May be empty.
  virtual std::string_view advice_if_closed() const { return {}; }
};

}  // namespace twostep::tls
