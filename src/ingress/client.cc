#include "ingress/client.h"

#include "ingress/opening.h"
#include "net/socket.h"

namespace twostep::ingress {

Client::Client(Clients& clients, std::shared_ptr<request::Frontend> frontend, net::Peer peer)
    : clients_(clients),
      frontend_(std::move(frontend)),
      tls_(frontend_->dispatcher().tls()),
      peer_(std::move(peer)),
      stream_(services().loop()),
      timer_(services().loop(), [this] { driver_->on_timeout(); }) {}

Client::~Client() = default;

void Client::start(Descriptor socket) {
  auto opening = std::make_unique<Opening>(*this);
  Opening& first = *opening;
  switch_to(std::move(opening));
  stream_.adopt(std::move(socket));
  first.start();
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

void Client::learn_local_address() {
  if (!peer_.local) peer_.local = net::local_endpoint(stream_.socket());
}

}  // namespace twostep::ingress
