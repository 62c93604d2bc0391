#pragma once

#include <optional>
#include <vector>

#include "ingress/client_connection.h"
#include "ingress/quic/http3_driver.h"
#include "ingress/quic/quic_server.h"
#include "net/pending.h"
#include "quic/connection.h"

namespace twostep::ingress {

/// One QUIC connection on the event loop, from its first datagram to its close.
class QuicClient final : public ClientConnection, quic::Connection::Host, net::Deferred {
 public:
  QuicClient(QuicServer& server, Entrance& entrance, quic::Admission admission, const Path& path);
  ~QuicClient() override;

  /// Takes the datagram that it was admitted for. If that shows the need of a Retry, this returns false, and
  /// the client is gone without a trace.
  [[nodiscard]] bool start(const Path& path, Bytes datagram);

  void receive(const Path& path, Bytes datagram);

  /// Sends at the end of the loop's turn, so that many streams share a packet and many packets a system call.
  void schedule_send();

  const Entrance& entrance() const { return entrance_; }

  void abort() override;
  void learn_local_address() override {}
  bool has_hung_up() const override { return connection_.ending().has_value(); }

 private:
  /// Waits in the loop's queue of costly work.
  class HandshakeStep final : public net::Deferred {
   public:
    explicit HandshakeStep(QuicClient& client) : client_(client) {}

   private:
    void run_deferred() override;
    bool answers_hello() const override { return client_.connection_.has_unread_hello(); }

    QuicClient& client_;
  };

  void transmit(const Path& path, Bytes datagrams, size_t segment_size) override;
  bool can_transmit() override;
  void add_id(const quic::ConnectionId& id) override;
  void remove_id(const quic::ConnectionId& id) override;
  bool on_validated(const Path& path) override;
  quic::Application& on_established(tls::Session&& session) override;

  void run_deferred() override { send(); }
  void on_drain() override;
  log::Field describe_peer(const std::string& address) const override;
  overload::Holding holding() const override;
  void give_way() override;

  void send();
  void close(tls::Abandoned why, request::Outcome outcome);
  void finish();
  void report_ending();

  QuicServer& server_;
  Entrance& entrance_;
  std::vector<quic::ConnectionId> ids_;
  SharedCount::Unit unvalidated_;  // Of the gate's places.
  SharedCount::Unit counted_;      // Of the quota on connections,
  SharedCount::Unit in_progress_;  // and of that on handshakes.
  net::Pending waking_;            // For when a certificate has been loaded.
  HandshakeStep handshake_step_{*this};
  net::Timer transport_timer_;
  std::unique_ptr<net::Timer> handshake_timer_;
  Instant handshake_due_;
  Instant quiet_until_{};
  size_t max_streams_;
  quic::Connection connection_;
  std::optional<Http3Driver> driver_;
  tls::Abandoned abandoned_ = tls::Abandoned::kOverload;  // Why we ended a handshake, if we did.
  request::Outcome outcome_ = request::Outcome::kClientLeft;
  bool validated_ = false;
  bool awaits_socket_ = false;
};

}  // namespace twostep::ingress
