#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "tls/handshake.h"
#include "tls/policy/client_hello.h"
#include "tls/server/context.h"
#include "tls/server/listener_metrics.h"
#include "tls/server/session.h"

namespace twostep::tls {

/// The longest ClientHello that BoringSSL takes. Post-quantum hellos need a few KiB.
inline constexpr size_t kMaxHelloBytes = 16 << 10;

struct Refusal;

/// Why the caller gave up on a handshake.
enum class Abandoned : uint8_t { kTimeout, kPeerLeft, kOverload };

/// The server's side of one handshake. It counts its own outcome.
class ServerHandshake final : public Handshake {
 public:
  /// `context` and `metrics` must outlive the handshake and its channel. `wake` is called, on any thread
  /// and perhaps after the handshake is gone, when a `kWaiting` handshake can go on.
  ServerHandshake(const ServerContext& context, ListenerMetrics& metrics, WallTime now,
                  std::function<void()> wake);
  ~ServerHandshake() override;

  HandshakeStatus advance(Buffer& in, Buffer& out, WallTime now) override;
  std::unique_ptr<Channel> take_channel() override;
  bool output_can_wait() const override;
  std::string failure() const override;

  /// Fails the handshake for a reason outside TLS.
  void abandon(Abandoned why);

  /// An estimate, which is part of the thread's `memory_tally`.
  size_t held_bytes() const;

  /// After a failure: its `reason` label in the metrics.
  std::string_view failure_reason() const;

  /// Complete after `kDone`. After a failure it holds the server name, if one arrived.
  Session& session();

  /// `observer` will be shown the hello, unless the handshake fails before a version is agreed.
  void observe(HelloObserver observer);

 private:
  HandshakeStatus begin(const Buffer& in, Buffer& out);
  HandshakeStatus finish(Buffer& out, WallTime now);
  HandshakeStatus fail(Refusal refusal);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace twostep::tls
