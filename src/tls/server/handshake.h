#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tls/server/handshake_base.h"

namespace twostep::tls {

/// The longest ClientHello that BoringSSL takes. Post-quantum hellos need a few KiB.
inline constexpr size_t kMaxHelloBytes = 16 << 10;

/// The server's side of a handshake in TLS records.
class ServerHandshake final : public Handshake, public ServerHandshakeBase {
 public:
  /// `context` and `metrics` must outlive the channel too.
  ServerHandshake(const ServerContext& context, ListenerMetrics& metrics, WallTime now,
                  std::function<void()> wake)
      : ServerHandshakeBase(context, context.options().alpn, metrics, now, std::move(wake)) {}

  HandshakeStatus advance(Buffer& in, Buffer& out, WallTime now) override;
  std::unique_ptr<Channel> take_channel() override { return std::move(channel_); }
  bool output_can_wait() const override;
  std::string failure() const override { return describe_failure(); }

 private:
  HandshakeStatus greet(const Buffer& in, Buffer& out);

  std::unique_ptr<Channel> channel_;
};

}  // namespace twostep::tls
