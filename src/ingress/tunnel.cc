#include "ingress/tunnel.h"

#include <algorithm>

#include "request/steps/address_rules.h"
#include "tls/server/context.h"

namespace twostep::ingress {

using request::Outcome;

/// One try at a backend, and then the connection to it.
class Tunnel::BackendSide final : public net::Retirable, public net::Stream::Handler {
 public:
  BackendSide(Tunnel& tunnel, upstream::ConnectionPool& pool, upstream::Permit permit)
      : tunnel_(tunnel),
        settings_(pool.settings()),
        occupancy_(pool.server().occupancy),
        permit_(std::move(permit)),
        stream_(tunnel.client_.services().loop(), this),
        handshake_(pool.dial(stream_, &tunnel.client_.peer())),
        memory_(sizeof(Tunnel) + sizeof(BackendSide) + (handshake_ ? tls::kHandshakeBytes : 0)) {}

  net::Stream& stream() { return stream_; }

  /// Ends a try that has failed, so that the next need not wait for its place.
  void abandon() {
    stream_.close();
    permit_ = {};
  }

  void add_to(overload::Holding& holding) const {
    holding.bytes += memory_.bytes() + stream_.held_bytes();
    holding.socket_bytes += stream_.socket_bytes();
    holding.backend_sockets += 1;
  }

 private:
  void on_ready() override {
    if (handshake_) memory_.set(memory_.bytes() - tls::kHandshakeBytes);
    handshake_.reset();
    tunnel_.on_connected();
  }

  size_t input_room() override { return tunnel_.download().room(); }

  void on_input() override {
    tunnel_.record_.bytes_out += tunnel_.download().pass_input();
    tunnel_.on_progress();
  }

  void on_drained() override {
    tunnel_.upload().resume();
    tunnel_.on_progress();
  }

  void on_failure(const net::Stream::Failure& failure) override {
    tunnel_.on_backend_error(upstream::BackendError::from(failure, tunnel_.record_.connected.has_value()));
  }

  bool reads_after_write_error() const override { return true; }

  Tunnel& tunnel_;
  std::shared_ptr<const upstream::Settings> settings_;
  std::shared_ptr<upstream::Occupancy> occupancy_;
  upstream::Permit permit_;
  net::Stream stream_;
  std::unique_ptr<tls::Handshake> handshake_;
  MemoryEstimate memory_;
};

void Tunnel::open(Client& client) {
  const net::Peer& peer = client.peer();
  const request::Dispatcher& dispatcher = client.frontend()->dispatcher();
  const config::Route* route = dispatcher.route(peer.session->server_name);
  // The handshake may have begun before a reload, under a laxer policy than this route's.
  const bool covered = dispatcher.tls()->policy_covers(*peer.session, peer.session->server_name);
  if (route == nullptr || !covered || !request::admits(*route, peer.ip())) {
    const Instant now = client.services().loop().now();
    const Outcome outcome = route == nullptr ? Outcome::kNoRoute : Outcome::kDenied;
    log_access(*client.frontend(), peer, {.client = peer.ip(), .outcome = outcome, .began = now}, nullptr,
               now);
    return client.close(net::Ending::kClean);
  }
  auto made = std::make_unique<Tunnel>(client, *route);
  Tunnel& tunnel = *made;
  client.switch_to(std::move(made));
  tunnel.connect();
}

Tunnel::Tunnel(Client& client, const config::Route& route)
    : client_(client),
      frontend_(client.frontend()),
      route_(route),
      attempts_(frontend_->balancer(*route.upstream), client.services().reporter(), *this),
      record_{.id = client.services().next_request_id(),
              .client = client.peer().ip(),
              .attempts = &attempts_,
              .began = client.services().loop().now()} {
  const auto& affinity = attempts_.settings().affinity;
  if (affinity && affinity->by == config::Affinity::By::kAddress && record_.client)
    attempts_.identify_client(upstream::ClientKey::of(*record_.client));
}

Tunnel::~Tunnel() = default;

void Tunnel::connect() {
  if (const auto holdup = attempts_.has_server() ? std::nullopt : attempts_.next()) return on_holdup(*holdup);
  auto permit = attempts_.take_permit();
  if (!permit) return on_holdup(permit.error());
  if (attempts_.pool()->settings()->proxy_protocol != config::ProxyProtocol::kOff)
    client_.learn_local_address();
  backend_ = std::make_unique<BackendSide>(*this, *attempts_.pool(), std::move(*permit));
  client_.timer().start(route_.timeouts.connect);
}

void Tunnel::on_holdup(upstream::Holdup holdup) {
  if (holdup == upstream::Holdup::kWait) return client_.timer().stop();
  cut(holdup == upstream::Holdup::kOverload ? Outcome::kOverload : Outcome::kBackendFailed);
}

void Tunnel::cut(Outcome outcome) {
  record(outcome);
  attempts_.release();
  client_.close(net::Ending::kCut);
}

void Tunnel::on_woken() {
  if (!attempts_.in_queue() || !client_.has_hung_up()) return connect();
  cut(Outcome::kClientLeft);
}

void Tunnel::on_connected() {
  attempts_.note_success();
  record_.connected = client_.services().loop().now();
  client_.stream().resume_reading();
  on_progress();
}

size_t Tunnel::input_room() { return record_.connected ? upload().room() : 0; }

void Tunnel::on_input() {
  if (!record_.connected) return;
  record_.bytes_in += upload().pass_input();
  on_progress();
}

void Tunnel::on_drained() {
  if (!record_.connected) return;
  download().resume();
  on_progress();
}

Relay<net::Stream> Tunnel::upload() const { return {client_.stream(), backend_->stream()}; }
Relay<net::Stream> Tunnel::download() const { return {backend_->stream(), client_.stream()}; }

void Tunnel::on_progress() {
  if (!upload().is_over() || !download().is_over()) return client_.timer().start(route_.timeouts.tunnel);
  net::Stream& backend = backend_->stream();
  record(Outcome::kComplete);
  if (backend.input_ended()) {
    backend.close();
    return client_.close(net::Ending::kClean);
  }
  close_backend(net::Ending::kClean);
}

void Tunnel::on_failure(const net::Stream::Failure& failure) {
  if (closer_) return;
  client_.log_failure(failure);
  record(Outcome::kClientLeft);
  if (record_.connected) return close_backend(net::Ending::kCut);
  if (backend_) backend_->stream().close();
  attempts_.release();
  client_.finish();
}

void Tunnel::close_backend(net::Ending ending) {
  client_.stream().close();
  client_.timer().stop();
  closer_ = std::make_unique<net::Closer>(backend_->stream(), ending, route_.timeouts.upstream,
                                          [this] { client_.finish(); });
}

void Tunnel::on_backend_error(const upstream::BackendError& error) {
  backend_->abandon();
  if (record_.connected) return cut(Outcome::kBackendFailed);
  attempts_.note_failure(error, record_.id, /*will_retry=*/true);
  client_.services().loop().retire(std::move(backend_));
  connect();
}

void Tunnel::on_timeout() {
  if (!record_.connected) return on_backend_error(upstream::BackendError::connect_timeout());
  const Duration limit = route_.timeouts.tunnel;
  const Duration quiet =
      std::min(client_.stream().time_since_delivery(), backend_->stream().time_since_delivery());
  if (quiet < limit) return client_.timer().start(limit - quiet);
  record(Outcome::kTimeout);
  if (client_.stream().congested() || backend_->stream().congested()) {
    backend_->stream().abort();
    client_.stream().abort();
  }
  backend_->stream().close();
  client_.close(net::Ending::kClean);
}

void Tunnel::add_to(overload::Holding& holding) const {
  attempts_.add_to(holding);
  if (backend_) backend_->add_to(holding);
}

void Tunnel::give_way() {
  if (closer_) return closer_->give_up();
  if (backend_) backend_->stream().abort();
  cut(Outcome::kOverload);
}

void Tunnel::record(Outcome outcome) {
  record_.outcome = outcome;
  if (census::Table* census = frontend_->census())
    census->count_bytes(client_.visit().kind, record_.bytes_in, record_.bytes_out);
  log_access(*frontend_, client_.peer(), record_, nullptr, client_.services().loop().now());
}

}  // namespace twostep::ingress
