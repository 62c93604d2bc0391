#include "request/context.h"

#include "http/syntax.h"
#include "request/auth/identity_headers.h"
#include "request/steps/forwarding.h"

namespace twostep::request {
namespace {

/// The authority of a request that names none (RFC 9112 §3.3).
std::string default_authority(Connection& connection) {
  const net::Peer& peer = connection.peer();
  if (peer.session && http::is_authority(peer.session->server_name)) return peer.session->server_name;
  connection.learn_local_address();
  return peer.local ? peer.local->to_string() : "localhost";
}

/// Tells the census what a connection's first request says of its client.
void introduce_client(census::Table& census, const Context& context) {
  census::Visit& visit = context.connection.visit();
  // Behind a proxy, the User-Agent is not that of whoever sent the hello.
  if (std::exchange(visit.has_made_request, true) || context.requester.via_trusted_proxy) return;
  if (const auto agent = context.request.headers.find("user-agent"))
    census.note_user_agent(visit.kind, *agent);
}

}  // namespace

Context::Context(Connection& client)
    : connection(client), frontend(client.frontend()), record{.began = now()} {}

void Context::receive(http::Request&& received) {
  request = std::move(received);
  if (request.authority.empty()) request.authority = default_authority(connection);
  requester = identify(peer(), request.headers, frontend->config());
  const auto inherited_id = inherited_request_id(requester, request.headers);
  record.id = inherited_id ? std::string(*inherited_id) : services().next_request_id();
  record.client = requester.ip;
  if (census::Table* census = frontend->census()) introduce_client(*census, *this);
  const bool logs = frontend->access_log() != nullptr;
  if (logs) keep_fields(frontend->config().log.kept);
  if (!logs && !frontend->dispatcher().keeps_targets()) return;
  record.host = request.authority;
  record.target = request.target;
}

void Context::keep_fields(const config::Kept& kept) {
  const auto& address_header = frontend->config().client_address_header;
  for (const std::string& name : kept.fields) {
    if (record.fields.find(name) || is_forged({name}, requester.via_trusted_proxy, address_header)) continue;
    record.fields.add(name, request.headers.join(name, name == "cookie" ? "; " : ", "));
  }
  if (route != nullptr && !record.fields.empty())
    IdentityNames(frontend->config(), *route).drop_from(record.fields);
}

void Context::receive_unreadable(http::Version version) {
  request.version = version;
  record.id = services().next_request_id();
  record.client = peer().ip();
}

size_t Context::text_bytes() const {
  return request.method.size() + request.target.size() + request.authority.size() + request.upgrade.size() +
         record.id.size() + record.host.size() + record.target.size();
}

void Context::time_response() const {
  if (const auto& session = peer().session)
    frontend->response_times().observe(session->choice.suite->bulk, now() - record.began);
}

void Context::conclude() {
  frontend->request_metrics(route != nullptr ? route->upstream : std::nullopt)
      .count(request.version, record.logged_status(), record.answered.value_or(now()) - record.began);
  if (census::Table* census = frontend->census())
    census->count_bytes(connection.visit().kind, record.bytes_in, record.bytes_out);
  log_access(*frontend, peer(), record, &request, now());
}

}  // namespace twostep::request
