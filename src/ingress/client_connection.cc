#include "ingress/client_connection.h"

#include <algorithm>

#include "tls/policy/wording.h"

namespace twostep::ingress {

ClientConnection::ClientConnection(Clients& clients, std::shared_ptr<request::Frontend> frontend)
    : Holder(&clients.services().warden().holders()),
      clients_(clients),
      frontend_(std::move(frontend)),
      tls_(frontend_->dispatcher().tls()),
      peer_{.id = clients.next_id()},
      began_(services().loop().now()) {}

std::optional<IpAddress> ClientConnection::accountable() const {
  const auto ip = admitted_ ? peer_.ip() : std::nullopt;
  return ip && !any_contains(frontend_->config().trusted_proxies, *ip) ? ip : std::nullopt;
}

bool ClientConnection::admit() {
  admitted_ = true;
  const auto address = accountable();
  if (!address) return true;
  const auto is_short = [&](overload::Resource resource) { return warden().turns_away(resource, address); };
  if (std::ranges::any_of(overload::kConnectionResources, is_short)) return false;
  if (const auto most = frontend_->config().limits.connections_per_address) {
    count_for_address(*most);
    if (!connection_of_address_) {
      note_refusal("connections_per_address");
      return false;
    }
  }
  const overload::RateLimiter* handshakes = tls_ ? frontend_->dispatcher().handshake_limiter() : nullptr;
  if (handshakes == nullptr || !handshakes->take(address, services().loop().now())) return true;
  note_refusal("handshakes_per_address");
  return false;
}

void ClientConnection::count_for_address(size_t most) {
  const auto address = accountable();
  auto unit = address ? warden().arbiter().connections_by_address().take_below(most, *address) : nullptr;
  if (unit) connection_of_address_ = std::move(unit);
}

void ClientConnection::move_to(std::shared_ptr<request::Frontend> frontend) {
  frontend_ = std::move(frontend);
  // A new limit counts the connections that are open already, but closes none.
  if (frontend_->config().limits.connections_per_address && !connection_of_address_)
    count_for_address(SIZE_MAX);
}

overload::Holding ClientConnection::holding_since(Instant moved, bool has_bytes_in_flight) const {
  const bool idle = waiting_since_ && !has_bytes_in_flight;
  return {.address = accountable(),
          .use = idle ? overload::Use::kIdle : overload::Use::kWorking,
          .began = began_,
          .moved = idle ? *waiting_since_ : moved,
          .is_connection = true};
}

bool ClientConnection::has_room_for_head(size_t tally_before) const {
  if (!services().loop().has_outgrown_memory(tally_before)) return true;
  note_refusal(name(overload::Resource::kMemory));
  return false;
}

void ClientConnection::drain() {
  if (!std::exchange(draining_, true) && !retired_) on_drain();
}

void ClientConnection::retire() {
  retired_ = true;
  logins_.end(peer_);
  clients_.remove(*this);
}

void ClientConnection::log_violation(std::string_view cause) {
  clients_.log().write(
      services().loop().now(), log::Level::kInfo, "connection failed",
      {{"listener", frontend_->listener().name}, describe_peer(peer_.address_text()), {"cause", cause}});
}

void ClientConnection::watch(tls::ServerHandshakeBase& handshake,
                             std::shared_ptr<request::Frontend> frontend) {
  handshake.locate(peer_.ip());
  if (frontend->census() == nullptr && !log::enabled(log::Level::kDebug)) return;
  handshake.observe(
      [this, &session = handshake.session(), frontend = std::move(frontend)](const tls::Hearing& hearing) {
        if (session.is_validation) return;
        if (census::Table* census = frontend->census())
          visit().kind = census->count(frontend->rulebook(), hearing, WallClock::now());
        if (!hearing.selection.refusal && log::enabled(log::Level::kDebug)) log_choice(hearing, session);
      });
}

void ClientConnection::log_choice(const tls::Hearing& hearing, const tls::Session& session) const {
  log::debug("cipher chosen", {{"listener", frontend_->listener().name},
                               describe_peer(peer_.address_text()),
                               {"sni", session.server_name},
                               {"fingerprint", session.fingerprint.text()},
                               {"suite", session.suite_name()},
                               {"leaning", session.leaning_name()},
                               {"reason", session.reason_name()},
                               {"cause", why(hearing.offer, hearing.terms, hearing.selection)},
                               {"offer", describe(hearing.offer)}});
}

void ClientConnection::establish(tls::Session&& session) {
  if (frontend_->census() != nullptr && session.client) {
    const bool has_none = session.client_certificate().empty();
    frontend_->census()->count_showing(visit().kind,
                                       has_none ? census::Showing::kNone : census::Showing::kGood);
  }
  peer_.session = std::move(session);
}

void ClientConnection::fail_handshake(tls::ServerHandshakeBase& handshake,
                                      std::optional<tls::Abandoned> why) {
  if (why) handshake.abandon(*why);
  const tls::Failure failure = handshake.failure_kind();
  if (frontend_->census() != nullptr && is_of_client_certificate(failure))
    frontend_->census()->count_certificate_refusal(visit().kind, failure);

  // Port probes and browsers' spare connections leave all day long.
  const bool said_nothing = why == tls::Abandoned::kPeerLeft && handshake.session().server_name.empty();
  const bool logged_elsewhere = why == tls::Abandoned::kOverload;
  const log::Level level = said_nothing || logged_elsewhere ? log::Level::kDebug : log::Level::kInfo;
  const Instant now = services().loop().now();
  if (clients_.log().leaves_out(now, level)) return;
  clients_.log().write(now, level, "handshake failed",
                       {{"listener", frontend_->listener().name},
                        describe_peer(peer_.address_text()),
                        {"sni", handshake.session().server_name},
                        {"reason", name(failure)},
                        {"cause", handshake.describe_failure()},
                        {"remedy", handshake.remedy()},
                        {"fingerprint", handshake.session().fingerprint.text()},
                        {"offer", describe(handshake.offer())}});
}

}  // namespace twostep::ingress
