#include "upstream/connection_pool.h"

#include <algorithm>
#include <tuple>

#include "net/proxy_protocol.h"
#include "tls/client/context.h"
#include "upstream/http1_connection.h"
#include "upstream/http2_connection.h"

namespace twostep::upstream {
namespace {

// Half the shortest idle timeout in common use, gunicorn's, which leaves a second for the round trip.
constexpr Duration kRecent = std::chrono::seconds(1);

void write_proxy_header(config::ProxyProtocol version, const net::Peer* peer, Buffer& out) {
  std::optional<net::RelayedEnds> ends;
  if (peer != nullptr && peer->address && peer->local) ends = {*peer->address, *peer->local};
  if (version == config::ProxyProtocol::kV1) return net::write_proxy_v1(ends, out);

  std::optional<net::TlsDetails> details;
  if (peer != nullptr && peer->session) {
    const tls::Session& session = *peer->session;
    details = {.version = session.version_name(),
               .suite = session.suite_name(),
               .server_name = session.server_name,
               .alpn = session.alpn,
               .client_certificate = !session.client_certificate().empty(),
               .resumed = session.resumed,
               .client_common_name = session.client_common_name()};
  }
  net::write_proxy_v2(ends, details, out);
}

}  // namespace

ConnectionPool::ConnectionPool(net::Loop& loop, overload::Holders* holders,
                               std::shared_ptr<const Settings> settings, Server server)
    : loop_(loop),
      holders_(holders),
      settings_(std::move(settings)),
      server_(std::move(server)),
      arrive_(decltype(arrive_)::make(loop, arrivals_, [this](const auto& handover) { adopt(*handover); })),
      listing_(std::make_shared<Occupancy::Pool>(net::Completion<Recall>::make(
          loop, recalls_, [this](const Recall& recall) { on_recall(recall); }))) {
  if (settings_->tls) sessions_ = std::make_shared<tls::SessionCache>();
  if (holders != nullptr) server_.occupancy->add(listing_);
}

ConnectionPool::~ConnectionPool() {
  available_.clear();
  for (Connection* connection : connections_.list()) connection->leave();
}

Connection* ConnectionPool::find_pooled(const Caller& caller) {
  const auto owned = available_.find(caller.owner());
  if (owned == available_.end()) return nullptr;
  const auto found =
      std::find_if(owned->second.rbegin(), owned->second.rend(), [&](const Connection* pooled) {
        return pooled->sharing() == caller.sharing && pooled->has_room_for(caller) &&
               !pooled->needlessly_slow() && (caller.reuse != Reuse::kNone || !pooled->ready());
      });
  if (found == owned->second.rend()) return nullptr;
  Connection* connection = *found;
  if (caller.reuse != Reuse::kRecent || connection->quiet_time() < kRecent) return connection;
  // Its replacement must not wait behind it at a server that serves one connection at a time.
  connection->leave_early();
  return nullptr;
}

void ConnectionPool::close_connections_of(const net::Peer& client) {
  if (const auto owned = available_.extract(client.id)) {
    for (Connection* connection : owned.mapped()) connection->leave_early();
  }
}

Connection* ConnectionPool::find_idlest() const {
  const std::vector<Connection*> connections = connections_.list();
  // One that a client has logged in is the last resort.
  const auto rank = [](const Connection* one) {
    return std::tuple(one->idle(), one->sharing() != Sharing::kLogin, one->quiet_time());
  };
  const auto chosen = std::ranges::max_element(connections, {}, rank);
  return chosen != connections.end() && (*chosen)->idle() ? *chosen : nullptr;
}

bool ConnectionPool::close_one_idle() {
  Connection* idlest = find_idlest();
  if (idlest != nullptr) idlest->leave_early();
  return idlest != nullptr;
}

void ConnectionPool::on_recall(const Recall& recall) {
  if (Connection* idlest = find_idlest()) {
    if (auto handover = idlest->hand_over()) {
      recall.adopt(std::move(handover));
    } else {
      idlest->leave_early();
    }
  }
  recall.done();
}

void ConnectionPool::adopt(Handover& handover) {
  if (handover.settings == settings_) connections_.add(std::make_unique<Http1Connection>(*this, handover));
}

Carrier* ConnectionPool::lend(Carrier::Handler& handler, const Caller& caller) {
  Connection* pooled = find_pooled(caller);
  return pooled != nullptr ? &pooled->lend(handler, caller) : nullptr;
}

Carrier& ConnectionPool::open(Carrier::Handler& handler, const Caller& caller, Permit permit) {
  if (settings_->protocol == config::Protocol::kHttp2) {
    return connections_.add(std::make_unique<Http2Connection>(*this, caller, std::move(permit)))
        .lend(handler, caller);
  }
  return connections_.add(std::make_unique<Http1Connection>(*this, caller, std::move(permit)))
      .lend(handler, caller);
}

std::unique_ptr<tls::Handshake> ConnectionPool::dial(net::Stream& stream, const net::Peer* peer) {
  Buffer preamble;
  if (settings_->proxy_protocol != config::ProxyProtocol::kOff) {
    write_proxy_header(settings_->proxy_protocol, peer, preamble);
  }
  auto handshake = settings_->tls ? settings_->tls_context->connect(server_.host(), sessions_) : nullptr;
  if (settings_->waives_close_notify()) stream.waive_close_notify();
  stream.connect(server_.address, preamble.bytes(), handshake.get());
  return handshake;
}

}  // namespace twostep::upstream
