#include "ingress/client.h"

#include "ingress/opening.h"
#include "net/socket.h"

namespace twostep::ingress {
namespace {

// About what a connection takes with its driver and its keys.
constexpr size_t kClientBytes = 2 << 10;

}  // namespace

Client::Client(Clients& clients, std::shared_ptr<request::Frontend> frontend)
    : ClientConnection(clients, std::move(frontend)),
      stream_(services().loop()),
      timer_(services().loop(), [this] { driver_->on_timeout(); }),
      memory_(kClientBytes) {}

Client::~Client() = default;

void Client::start(Arrival arrival) {
  mutable_peer().address = arrival.address;
  descriptor_ = std::move(arrival.descriptor);
  connection_ = std::move(arrival.connection);
  auto opening = std::make_unique<Opening>(*this);
  Opening& first = *opening;
  switch_to(std::move(opening));
  stream_.adopt(std::move(arrival.socket));
  first.start();
}

overload::Holding Client::holding() const {
  if (retired()) return {};
  overload::Holding holding =
      holding_since(stream_.last_activity(), stream_.congested() || stream_.socket_bytes() != 0);
  holding.bytes = memory_.bytes() + stream_.held_bytes();
  holding.socket_bytes = stream_.socket_bytes();
  if (driver_) driver_->add_to(holding);
  return holding;
}

void Client::give_way() {
  if (driver_ && !retired()) driver_->give_way();
  if (!retired()) closer_->give_up();
}

void Client::switch_to(std::unique_ptr<Driver> driver) {
  stream_.set_handler(*driver);
  if (driver_) services().loop().retire(std::move(driver_));
  driver_ = std::move(driver);
}

void Client::on_drain() {
  if (driver_) driver_->on_drain();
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
  if (retired()) return;
  timer_.stop();
  stream_.close();
  retire();
}

void Client::log_failure(const net::Stream::Failure& failure) {
  if (failure.in_tls) log_violation(failure.text);
}

bool Client::has_hung_up() const { return stream_.input_ended() || net::peer_has_hung_up(stream_.socket()); }

void Client::learn_local_address() {
  if (!peer().local) mutable_peer().local = net::local_endpoint(stream_.socket());
}

}  // namespace twostep::ingress
