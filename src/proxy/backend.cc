#include "proxy/backend.h"

#include "net/proxy_protocol.h"
#include "proxy/http1_backend.h"
#include "proxy/http2_backend.h"
#include "tls/client_context.h"

namespace twostep::proxy {
namespace {

void write_proxy_header(config::ProxyProtocol version, const Origin* origin, Buffer& out) {
  std::optional<net::RelayedEnds> ends;
  if (origin != nullptr && origin->peer && origin->local) ends = {*origin->peer, *origin->local};
  if (version == config::ProxyProtocol::kV1) return net::write_proxy_v1(ends, out);

  std::optional<net::TlsDetails> details;
  if (origin != nullptr && origin->session) {
    const tls::Session& session = *origin->session;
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

Backend::Backend(net::Loop& loop, std::shared_ptr<const config::Upstream> upstream, Server server,
                 http::Limits limits)
    : loop_(loop), upstream_(std::move(upstream)), server_(std::move(server)), limits_(limits) {
  if (upstream_->tls) sessions_ = std::make_shared<tls::SessionCache>();
}

Backend::~Backend() {
  available_.clear();
  for (BackendConnection* connection : connections_.list()) connection->leave();
}

uint64_t Backend::owner_for(const Origin* origin) const {
  return upstream_->proxy_protocol != config::ProxyProtocol::kOff && origin != nullptr ? origin->id : 0;
}

Carrier& Backend::open(Carrier::Listener& listener, const Caller& caller) {
  const uint64_t owner = owner_for(caller.origin);
  for (auto next = available_.rbegin(); next != available_.rend(); ++next) {
    BackendConnection& connection = **next;
    if (connection.owner() == owner && connection.has_room() && !(caller.fresh && connection.ready())) {
      return connection.lend(listener);
    }
  }
  if (upstream_->protocol == config::Protocol::kHttp2) {
    return connections_.add(std::make_unique<Http2Backend>(*this, caller)).lend(listener);
  }
  return connections_.add(std::make_unique<Http1Backend>(*this, caller)).lend(listener);
}

std::unique_ptr<tls::Handshake> Backend::dial(net::Stream& stream, const Origin* origin) {
  Buffer preamble;
  if (upstream_->proxy_protocol != config::ProxyProtocol::kOff) {
    write_proxy_header(upstream_->proxy_protocol, origin, preamble);
  }
  auto handshake = upstream_->tls ? upstream_->tls->connect(server_.host(), sessions_) : nullptr;
  stream.connect(server_.address, preamble.bytes(), handshake.get());
  return handshake;
}

}  // namespace twostep::proxy
