#include "ingress/quic/quic_client.h"

namespace twostep::ingress {
namespace {

// So that the idle timeout of HTTP/3, which says goodbye, comes before QUIC's, which is silent.
constexpr Duration kTransportIdleMargin = std::chrono::seconds(5);

// What follows a handshake is not urgent, and a near backend's first response can then go with it.
constexpr Duration kWaitForFirstResponse = std::chrono::milliseconds(1);

}  // namespace

using Ending = quic::Connection::Ending;

QuicClient::QuicClient(QuicServer& server, Entrance& entrance, quic::Admission admission, const Path& path)
    : ClientConnection(server.clients(), entrance.frontend()),
      server_(server),
      entrance_(entrance),
      unvalidated_(std::move(admission.unvalidated)),
      counted_(warden().arbiter().take(overload::Resource::kConnections)),
      in_progress_(warden().arbiter().take(overload::Resource::kHandshakes)),
      transport_timer_(services().loop(), [this] { schedule_send(); }),
      handshake_timer_(std::make_unique<net::Timer>(
          services().loop(), [this] { close(tls::Abandoned::kTimeout, request::Outcome::kClientLeft); })),
      handshake_due_(services().loop().now() + timeouts().handshake),
      max_streams_(frontend()->config().limits.streams),
      connection_(
          *this, {server.issuer(), server.batch(), *tls(), frontend()->tls_metrics(), entrance.metrics()},
          admission, path, {max_streams_, timeouts().idle + kTransportIdleMargin}, services().loop().now(),
          net::Completion<>::make(services().loop(), waking_,
                                  [this] { services().loop().defer_costly(handshake_step_); })) {
  mutable_peer().address = path.remote;
  mutable_peer().local = path.local;
  watch(*connection_.handshake(), frontend());
  connection_.handshake()->share_signatures(
      [this] { return services().loop().yield_to_next_hello(handshake_step_); });
  handshake_timer_->start(timeouts().handshake);
  entrance_.add(*this);
}

QuicClient::~QuicClient() = default;

bool QuicClient::start(const Path& path, Bytes datagram) {
  receive(path, datagram);
  return connection_.ending() != Ending::kNeedsRetry;
}

void QuicClient::receive(const Path& path, Bytes datagram) {
  if (driver_) driver_->expect_input();
  connection_.receive(path, datagram, services().loop().now());
  if (connection_.ending()) return send();
  // The answer will carry the acknowledgement.
  if (connection_.has_unread_hello()) return services().loop().defer_costly(handshake_step_);
  if (connection_.now() < quiet_until_) return transport_timer_.start(quiet_until_ - connection_.now());
  schedule_send();
}

void QuicClient::HandshakeStep::run_deferred() {
  client_.connection_.advance_handshake();
  // After a yield, the ServerHello would go alone and padded, at the cost of what the rest may amplify.
  if (!scheduled()) client_.schedule_send();
}

void QuicClient::schedule_send() { services().loop().defer(*this); }

void QuicClient::send() {
  if (retired()) return;
  const Instant now = services().loop().now();
  awaits_socket_ = false;
  if (driver_) {
    driver_->send(now);
  } else {
    connection_.send(now);
  }
  if (connection_.ending()) return finish();
  if (!awaits_socket_) transport_timer_.start(connection_.deadline() - now);
}

void QuicClient::transmit(const Path& path, Bytes datagrams, size_t segment_size) {
  entrance_.transmit(path, datagrams, segment_size);
}

bool QuicClient::can_transmit() {
  awaits_socket_ = !entrance_.ready_for(*this);
  return !awaits_socket_;
}

void QuicClient::add_id(const quic::ConnectionId& id) {
  if (server_.add_route(id, *this)) ids_.push_back(id);
}

void QuicClient::remove_id(const quic::ConnectionId& id) {
  if (std::erase(ids_, id) != 0) server_.remove_route(id);
}

bool QuicClient::on_validated(const Path& path) {
  const bool moved = peer().ip() != path.remote.ip;
  mutable_peer().address = path.remote;
  mutable_peer().local = path.local;
  unvalidated_ = {};
  if (!std::exchange(validated_, true)) return admit();
  const auto most = frontend()->config().limits.connections_per_address;
  if (moved && most) count_for_address(*most);
  return true;
}

quic::Application& QuicClient::on_established(tls::Session&& session) {
  establish(std::move(session));
  waking_.cancel();
  in_progress_ = {};
  handshake_timer_.reset();
  quiet_until_ = connection_.now() + kWaitForFirstResponse;
  set_busy(false);
  return driver_.emplace(*this, connection_, max_streams_).application();
}

void QuicClient::on_drain() {
  if (driver_) return driver_->drain();
  handshake_timer_->start(std::min(kDrainingHandshake, handshake_due_ - services().loop().now()));
}

// Programs that ban addresses read the log.
log::Field QuicClient::describe_peer(const std::string& address) const {
  return {validated_ ? "peer" : "unvalidated_address", address};
}

overload::Holding QuicClient::holding() const {
  if (retired()) return {};
  overload::Holding holding = holding_since(connection_.now(), !driver_ || driver_->has_streams());
  holding.bytes = connection_.held_bytes() + (driver_ ? driver_->held_bytes() : 0);
  if (!validated_) holding.use = overload::Use::kSpare;
  holding.is_handshake = static_cast<bool>(in_progress_);
  return holding;
}

void QuicClient::give_way() { close(tls::Abandoned::kOverload, request::Outcome::kOverload); }

void QuicClient::abort() { close(tls::Abandoned::kPeerLeft, request::Outcome::kClientLeft); }

void QuicClient::close(tls::Abandoned why, request::Outcome outcome) {
  if (retired()) return;
  abandoned_ = why;
  outcome_ = outcome;
  if (driver_) {
    driver_->say_goodbye();
  } else {
    connection_.refuse();
  }
  send();
}

void QuicClient::finish() {
  connection_.send(services().loop().now());  // A handler may have ended it after the last call.
  report_ending();
  transport_timer_.stop();
  if (handshake_timer_) handshake_timer_->stop();
  if (driver_) driver_->end_exchanges(outcome_);
  for (const quic::ConnectionId& id : ids_) server_.remove_route(id);
  const bool never_began =
      connection_.ending() == Ending::kNotQuic || connection_.ending() == Ending::kNeedsRetry;
  if (!never_began) server_.remember_closed(std::move(ids_), *peer().address, connection_.farewell());
  entrance_.remove(*this);
  retire();
}

void QuicClient::report_ending() {
  tls::QuicHandshake* handshake = connection_.handshake();
  if (handshake == nullptr) {
    if (connection_.ending() == Ending::kViolation)
      log_violation(fmt::format("HTTP/3: {}", connection_.violation()));
    return;
  }
  switch (*connection_.ending()) {
    case Ending::kNeedsRetry:
    case Ending::kNotQuic: return;
    case Ending::kClosedByUs: return fail_handshake(*handshake, abandoned_);
    case Ending::kClosedByPeer: return fail_handshake(*handshake, tls::Abandoned::kPeerLeft);
    case Ending::kSilence: return fail_handshake(*handshake, tls::Abandoned::kTimeout);
    case Ending::kViolation:
    case Ending::kHandshakeFailed: return fail_handshake(*handshake);
  }
}

}  // namespace twostep::ingress
