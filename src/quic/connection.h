#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/memory_tally.h"
#include "quic/application.h"
#include "quic/gate.h"
#include "quic/protection.h"
#include "quic/sender.h"
#include "tls/quic/handshake.h"
#include "tls/server/listener_metrics.h"

namespace twostep::quic {

/// The server's side of one QUIC connection, on ngtcp2: datagrams in, datagrams out, no socket.
class Connection final : tls::QuicHandshake::Transport {
 public:
  /// What a client may send on a stream before it hears from us.
  static constexpr size_t kInitialStreamWindow = 64 << 10;

  class Host : public Transmitter {
   public:
    /// Datagrams for this ID are the connection's from now on, or no longer.
    virtual void add_id(const ConnectionId& id) = 0;
    virtual void remove_id(const ConnectionId& id) = 0;

    /// The client has shown that it can receive on the path that it is using. False refuses the connection.
    virtual bool on_validated(const Path& path) = 0;

    virtual Application& on_established(tls::Session&& session) = 0;

   protected:
    ~Host() = default;
  };

  /// What it shares with others. All must outlive it.
  struct Surroundings {
    const Issuer& issuer;
    PacketBatch& batch;
    const tls::ServerContext& tls;
    tls::ListenerMetrics& tls_metrics;
    Metrics& metrics;
  };

  struct Limits {
    size_t streams = 0;
    Duration idle{};
  };

  enum class Ending : uint8_t {
    kClosedByUs,
    kClosedByPeer,
    kSilence,
    kHandshakeFailed,  // `handshake` has counted it, and says why.
    kViolation,        // `violation` says which.
    kNeedsRetry,       // The hello came out of order, and its pieces are not kept for an unvalidated address.
    kNotQuic,          // The first datagram could not be opened.
  };

  /// `wake` is as for `tls::QuicHandshake`, and should lead to `advance_handshake`.
  Connection(Host& host, const Surroundings& surroundings, const Admission& admission, const Path& path,
             const Limits& limits, Instant now, std::function<void()> wake);
  ~Connection();

  void receive(const Path& path, Bytes datagram, Instant now);

  /// Answering a hello costs a signature, so it is left to a call of `advance_handshake`.
  bool has_unread_hello() const { return has_unread_hello_; }
  tls::HandshakeStatus advance_handshake();

  /// Acts on expired timers, and transmits what the windows and the pacer allow. After an ending it transmits
  /// the farewell, if there is one.
  void send(Instant now);

  /// When `send` is next due, if nothing else happens.
  Instant deadline() const;

  /// Ends the connection with an application's error code, and with a `violation` if the peer is at fault.
  void close(uint64_t error, std::string_view violation = {});

  /// The same with CONNECTION_REFUSED, for a handshake that the server gives up.
  void refuse();

  /// Once there is one, call `send` a last time.
  const std::optional<Ending>& ending() const { return ending_; }
  std::string_view violation() const { return violation_; }
  Bytes farewell() const { return farewell_; }

  /// Null once the connection is established.
  tls::QuicHandshake* handshake() const { return handshake_.get(); }

  size_t held_bytes() const { return memory_.bytes() + (handshake_ ? handshake_->held_bytes() : 0); }

  // The rest is for the application.

  /// The time of the call that is in progress, or of the last.
  Instant now() const { return now_; }

  /// While on, pings keep a quiet connection from timing out, here and in any NAT.
  void keep_alive(bool on);

  /// Nothing if the client allows no more.
  std::optional<int64_t> open_one_way_stream();
  void allow_another_stream();
  void extend_window(int64_t stream, size_t bytes);

  // These free what ngtcp2 may be showing the application, so they must not be called from `receive`.
  void stop_reading(int64_t stream, uint64_t error);
  void stop_writing(int64_t stream, uint64_t error);

  /// What the client's flow control lets one stream send.
  uint64_t credit(int64_t stream) const;

  /// What all streams together could send in a round trip.
  uint64_t send_window() const;

 private:
  struct Callbacks;

  using Level = tls::QuicHandshake::Level;

  std::optional<std::string> exchange_parameters(Bytes of_client, crypto::Cipher cipher,
                                                 Bytes secret) override;
  bool install_secret(Level level, tls::Direction direction, Bytes secret) override;
  bool send_messages(Level level, Bytes messages) override;

  void receive_messages(Level level, Bytes messages);
  void establish();
  void note_validated(const Endpoint& address);
  void follow_path();

  void write_farewell();

  void end(Ending ending, const std::optional<ngtcp2_ccerr>& error = {});
  void end_for(int library_error);
  void end_for_handshake();

  Host& host_;
  const Issuer& issuer_;
  MemoryEstimate memory_;
  ngtcp2_mem allocator_;
  Protection protection_;
  ngtcp2_conn* connection_ = nullptr;
  std::unique_ptr<tls::QuicHandshake> handshake_;
  Application* application_ = nullptr;
  Sender sender_;
  Instant now_;
  std::optional<Path> path_;         // The last on which the client was while it was validated.
  std::vector<Endpoint> validated_;  // The latest last.
  std::optional<Ending> ending_;
  std::optional<ngtcp2_ccerr> error_;  // What the client is yet to be told.
  std::string_view violation_;
  std::vector<uint8_t> farewell_;
  bool has_unread_hello_ = false;
};

}  // namespace twostep::quic
