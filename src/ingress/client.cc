#include "ingress/client.h"

#include <algorithm>

#include "ingress/opening.h"
#include "net/socket.h"

namespace twostep::ingress {
namespace {

// About what a connection takes with its driver and its keys.
constexpr size_t kClientBytes = 2 << 10;

}  // namespace

using overload::Resource;

Client::Client(Clients& clients, std::shared_ptr<request::Frontend> frontend, uint64_t id)
    : Holder(&clients.services().warden().holders()),
      clients_(clients),
      frontend_(std::move(frontend)),
      tls_(frontend_->dispatcher().tls()),
      peer_{.id = id},
      stream_(services().loop()),
      timer_(services().loop(), [this] { driver_->on_timeout(); }),
      memory_(kClientBytes),
      began_(services().loop().now()) {}

Client::~Client() = default;

void Client::start(Arrival arrival) {
  peer_.address = arrival.address;
  descriptor_ = std::move(arrival.descriptor);
  connection_ = std::move(arrival.connection);
  auto opening = std::make_unique<Opening>(*this);
  Opening& first = *opening;
  switch_to(std::move(opening));
  stream_.adopt(std::move(arrival.socket));
  first.start();
}

std::optional<IpAddress> Client::accountable() const {
  const auto ip = admitted_ ? peer_.ip() : std::nullopt;
  return ip && !any_contains(frontend_->config().trusted_proxies, *ip) ? ip : std::nullopt;
}

bool Client::admit() {
  admitted_ = true;
  const auto address = accountable();
  if (!address) return true;
  const auto is_short = [&](Resource resource) { return warden().turns_away(resource, address); };
  if (std::ranges::any_of(overload::kCountedResources, is_short)) return false;
  if (const auto most = frontend_->config().limits.connections_per_address) {
    connection_of_address_ = warden().arbiter().connections_by_address().take_below(*most, *address);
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

void Client::move_to(std::shared_ptr<request::Frontend> frontend) {
  frontend_ = std::move(frontend);
  // A new limit counts the connections that are open already, but closes none.
  if (!frontend_->config().limits.connections_per_address || connection_of_address_) return;
  if (const auto address = accountable()) {
    connection_of_address_ = warden().arbiter().connections_by_address().take_below(SIZE_MAX, *address);
  }
}

overload::Holding Client::holding() const {
  if (finished_) return {};
  const bool idle = waiting_since_ && !stream_.congested() && stream_.socket_bytes() == 0;
  overload::Holding holding{.address = accountable(),
                            .use = idle ? overload::Use::kIdle : overload::Use::kWorking,
                            .began = began_,
                            .moved = idle ? *waiting_since_ : stream_.last_activity(),
                            .bytes = memory_.bytes() + stream_.held_bytes(),
                            .socket_bytes = stream_.socket_bytes(),
                            .is_connection = true};
  if (driver_) driver_->add_to(holding);
  return holding;
}

void Client::give_way() {
  if (driver_ && !finished_) driver_->give_way();
  if (!finished_) closer_->give_up();
}

void Client::switch_to(std::unique_ptr<Driver> driver) {
  stream_.set_handler(*driver);
  if (driver_) services().loop().retire(std::move(driver_));
  driver_ = std::move(driver);
}

void Client::drain() {
  if (!std::exchange(draining_, true) && driver_ && !finished_) driver_->on_drain();
}

void Client::close(net::Ending ending) {
  if (!stream_.is_open()) return finish();
  timer_.stop();
  set_busy(false);
  services().loop().retire(std::move(driver_));
  closer_ = std::make_unique<net::Closer>(stream_, ending, timeouts().idle, [this] { finish(); });
}

void Client::abort() {
  stream_.abort();
  if (driver_) driver_->on_failure({.text = "the server is stopping"});
  finish();
}

void Client::finish() {
  if (std::exchange(finished_, true)) return;
  timer_.stop();
  stream_.close();
  logins_.end(peer_);
  clients_.remove(*this);
}

void Client::log_failure(const net::Stream::Failure& failure) {
  if (failure.in_tls) log_violation(failure.text);
}

void Client::log_violation(std::string_view cause) {
  log().write(services().loop().now(), log::Level::kInfo, "connection failed",
              {{"listener", frontend_->listener().name}, {"peer", peer_.address_text()}, {"cause", cause}});
}

bool Client::has_hung_up() const { return stream_.input_ended() || net::peer_has_hung_up(stream_.socket()); }

void Client::learn_local_address() {
  if (!peer_.local) peer_.local = net::local_endpoint(stream_.socket());
}

}  // namespace twostep::ingress
