#include "ingress/tunnel.h"

#include <algorithm>

#include "request/route_rules.h"
#include "tls/server/context.h"

namespace twostep::proxy {

/// One try at a backend, and then the connection to it.
class Tunnel::BackendSide final : public net::Retirable, public net::Stream::Handler {
 public:
  BackendSide(Tunnel& tunnel, ConnectionPool& backend)
      : tunnel_(tunnel),
        upstream_(backend.upstream()),
        stream_(tunnel.client_.worker().loop(), this),
        handshake_(backend.dial(stream_, &tunnel.client_.peer())) {}

  net::Stream& stream() { return stream_; }

 private:
  void on_ready() override {
    handshake_.reset();
    tunnel_.on_connected();
  }

  size_t input_room() override { return tunnel_.client_.stream().output_room(); }

  void on_input() override {
    tunnel_.record_.bytes_out += relay(stream_, tunnel_.client_.stream());
    tunnel_.on_progress();
  }

  void on_drained() override {
    tunnel_.client_.stream().resume_reading();
    tunnel_.on_progress();
  }

  void on_failure(const net::Stream::Failure& failure) override {
    tunnel_.on_backend_error(BackendError::from(failure, tunnel_.record_.connected.has_value()));
  }

  bool reads_after_write_error() const override { return true; }

  Tunnel& tunnel_;
  std::shared_ptr<const config::Upstream> upstream_;
  net::Stream stream_;
  std::unique_ptr<tls::Handshake> handshake_;
};

void Tunnel::open(Client& client) {
  const Peer& peer = client.peer();
  const config::Route* route = client.frontend()->router().route(peer.session->server_name);
  // The handshake may have begun before a reload, under a laxer policy than this route's.
  const bool covered =
      client.frontend()->listener().tls->policy_covers(*peer.session, peer.session->server_name);
  if (route == nullptr || !covered || !admits(*route, peer.ip())) {
    const Instant now = client.worker().loop().now();
    log_access(*client.frontend(), peer,
               {.client = peer.ip(), .began = now, .outcome = route == nullptr ? "no_route" : "denied"},
               nullptr, nullptr, now);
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
      record_{.id = client.worker().next_request_id(),
              .client = client.peer().ip(),
              .began = client.worker().loop().now()} {}

Tunnel::~Tunnel() = default;

void Tunnel::connect() {
  Balancer& balancer = frontend_->balancer(*route_.upstream);
  if (!attempts_.next(balancer)) {
    attempts_.note_exhausted(client_.worker(), balancer);
    record("backend_failed");
    return client_.close(net::Ending::kCut);
  }
  if (balancer.upstream().proxy_protocol != config::ProxyProtocol::kOff) client_.learn_local_address();
  backend_ = std::make_unique<BackendSide>(*this, *attempts_.pool());
  client_.timer().start(route_.timeouts.connect);
}

void Tunnel::on_connected() {
  attempts_.note_success();
  record_.connected = client_.worker().loop().now();
  client_.stream().resume_reading();
  on_progress();
}

size_t Tunnel::input_room() { return record_.connected ? backend_->stream().output_room() : 0; }

void Tunnel::on_input() {
  if (!record_.connected) return;
  record_.bytes_in += relay(client_.stream(), backend_->stream());
  on_progress();
}

void Tunnel::on_drained() {
  if (!record_.connected) return;
  backend_->stream().resume_reading();
  on_progress();
}

size_t Tunnel::relay(net::Stream& from, net::Stream& to) {
  const size_t size = from.input().size();
  to.write(from.input().bytes());
  from.input().clear();
  if (from.input_ended()) from.input_end_unproven() ? to.end_output_unproven() : to.end_output();
  return size;
}

void Tunnel::on_progress() {
  net::Stream& client = client_.stream();
  net::Stream& backend = backend_->stream();
  // A direction is over when its source has ended and all has been passed on, or its sink is gone.
  const auto is_over = [](net::Stream& from, const net::Stream& to) {
    return to.write_failed() ||
           (from.input_ended() && from.input().empty() && to.output_ended() && !to.congested());
  };
  if (!is_over(client, backend) || !is_over(backend, client))
    return client_.timer().start(route_.timeouts.tunnel);
  record("complete");
  if (backend.input_ended()) {
    backend.close();
    return client_.close(net::Ending::kClean);
  }
  close_backend(net::Ending::kClean);
}

void Tunnel::on_failure(const net::Stream::Failure& failure) {
  if (closer_) return;
  client_.log_failure(failure);
  record("client_left");
  if (record_.connected) return close_backend(net::Ending::kCut);
  backend_->stream().close();
  client_.finish();
}

void Tunnel::close_backend(net::Ending ending) {
  client_.stream().close();
  client_.timer().stop();
  closer_ = std::make_unique<net::Closer>(backend_->stream(), ending, route_.timeouts.upstream,
                                          [this] { client_.finish(); });
}

void Tunnel::on_backend_error(const BackendError& error) {
  backend_->stream().close();
  if (record_.connected) {
    record("backend_failed");
    return client_.close(net::Ending::kCut);
  }
  attempts_.note_failure(client_.worker(), error, record_.id, true);
  client_.worker().loop().retire(std::move(backend_));
  connect();
}

void Tunnel::on_timeout() {
  if (!record_.connected) return on_backend_error({Fault::kConnectTimeout, "timed out while connecting"});
  const Duration limit = route_.timeouts.tunnel;
  const Duration quiet =
      std::min(client_.stream().time_since_delivery(), backend_->stream().time_since_delivery());
  if (quiet < limit) return client_.timer().start(limit - quiet);
  record("timeout");
  if (client_.stream().congested() || backend_->stream().congested()) {
    backend_->stream().abort();
    client_.stream().abort();
  }
  backend_->stream().close();
  client_.close(net::Ending::kClean);
}

void Tunnel::record(std::string_view outcome) {
  record_.outcome = outcome;
  attempts_.release();
  log_access(*frontend_, client_.peer(), record_, nullptr, attempts_.pool().get(),
             client_.worker().loop().now());
}

}  // namespace twostep::proxy
