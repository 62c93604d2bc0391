#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/memory_tally.h"
#include "tls/handshake.h"
#include "tls/server/negotiation.h"

namespace twostep::tls {

/// Why the caller gave up on a handshake.
enum class Abandoned : uint8_t { kTimeout, kPeerLeft, kOverload };

/// The server's side of one handshake, whether records or QUIC carry it. It counts its own outcome.
class ServerHandshakeBase {
 public:
  /// Fails the handshake, unless it is over.
  HandshakeStatus fail(Refusal refusal);

  /// The same for a reason outside TLS.
  void abandon(Abandoned why);

  /// An estimate, which is part of the thread's `memory_tally`.
  size_t held_bytes() const { return memory_.bytes(); }

  /// After a failure: which it was, and in words what happened and what would avoid it.
  Failure failure_kind() const { return refusal_.failure; }
  std::string describe_failure() const;
  std::string remedy() const;

  /// Complete after `kDone`. After a failure it holds the server name, if one arrived.
  Session& session() { return negotiation_.session(); }
  const Session& session() const { return negotiation_.session(); }

  /// Empty before the hello.
  const Offer& offer() const { return negotiation_.offer(); }

  /// Where the client is, for `tls.leanings`.
  void locate(const std::optional<IpAddress>& address) { negotiation_.locate(address); }

  /// An RSA signature that could share a kernel's lanes calls `yield`. If that returns true, `advance`
  /// returns `kWaiting`, and the caller must answer another hello on this thread and then advance again.
  void share_signatures(std::function<bool()> yield) { negotiation_.share_signatures(std::move(yield)); }

  /// `observer` is called once, when the hello has been answered or refused. That is never if it could not be
  /// read.
  using Observer = std::function<void(const Hearing&)>;
  void observe(Observer observer) { observer_ = std::move(observer); }

 protected:
  /// The first three must outlive the handshake. `wake` is called, on any thread and perhaps after the
  /// handshake is gone, when a `kWaiting` handshake can go on.
  ServerHandshakeBase(const ServerContext& context, const Alpn& alpn, ListenerMetrics& metrics, WallTime now,
                      std::function<void()> wake);
  ~ServerHandshakeBase() = default;

  /// Makes the `SSL` object, which waits until the client has sent something that looks like TLS.
  HandshakeStatus begin();

  /// Lets BoringSSL use the input that it has. After `kDone`, call `succeed` or `fail`.
  HandshakeStatus step(WallTime now, std::optional<uint8_t> plain_alert = {});
  HandshakeStatus succeed(WallTime now);

  const std::optional<HandshakeStatus>& outcome() const { return outcome_; }
  const ServerContext& context() const { return context_; }
  ListenerMetrics& metrics() const { return metrics_; }
  SSL* ssl() const { return ssl_.get(); }
  bssl::UniquePtr<SSL> take_ssl() { return std::move(ssl_); }

 private:
  HandshakeStatus interpret(int status, std::optional<uint8_t> plain_alert);

  const ServerContext& context_;
  ListenerMetrics& metrics_;
  WallTime started_;
  Negotiation negotiation_;
  Observer observer_;
  bssl::UniquePtr<SSL> ssl_;
  std::optional<HandshakeStatus> outcome_;
  Refusal refusal_ = {Failure::kInternal};
  MemoryEstimate memory_;
};

}  // namespace twostep::tls
