#include "upstream/connection.h"

#include <algorithm>

namespace twostep::proxy {
namespace {

// Only one client can use such a connection, and it may have left.
constexpr Duration kProxyHeaderIdleTimeout = std::chrono::seconds(2);

}  // namespace

BackendConnection::BackendConnection(Backend& backend, const Caller& caller)
    : backend_(&backend),
      upstream_(backend.upstream_),
      limits_(backend.limits_),
      stream_(backend.loop_, this),
      timer_(backend.loop_, [this] { on_timeout(); }),
      handshake_(backend.dial(stream_, caller.origin)),
      owner_(caller.owner()),
      sharing_(caller.sharing) {
  timer_.start(caller.connect_timeout);
}

void BackendConnection::on_ready() {
  ready_ = true;
  handshake_.reset();
  timer_.stop();
  on_connected();
}

void BackendConnection::on_failure(const net::Stream::Failure& failure) {
  lose(BackendError::from(failure, ready_));
}

void BackendConnection::on_timeout() {
  ready_ ? leave() : lose({Fault::kConnectTimeout, "timed out while connecting"});
}

void BackendConnection::set_available(bool available) {
  if (backend_ == nullptr || sharing_ == Sharing::kSingleUse) return;
  if (std::exchange(available_, available) == available) return;
  auto& list = backend_->available_[owner_];
  if (available) return list.push_back(this);
  const auto found = std::find(list.rbegin(), list.rend(), this);
  if (found != list.rend()) list.erase(std::next(found).base());
  if (list.empty() && owner_ != 0) backend_->available_.erase(owner_);
}

Duration BackendConnection::idle_timeout() const {
  if (sharing_ == Sharing::kSingleUse) return {};
  if (sharing_ == Sharing::kProxyHeader) return std::min(kProxyHeaderIdleTimeout, upstream_->idle_timeout);
  return upstream_->idle_timeout;
}

void BackendConnection::set_idle(bool idle) {
  if (!ready_ || backend_ == nullptr) return;
  if (idle) {
    note_maybe_quiet();
    timer_.start(idle_timeout());
  } else {
    quiet_since_.reset();
    timer_.stop();
  }
}

void BackendConnection::note_maybe_quiet() {
  if (!quiet_since_) quiet_since_ = stream_.loop().now();
}

Duration BackendConnection::quiet_time() const {
  return quiet_since_ ? stream_.loop().now() - *quiet_since_ : Duration{};
}

void BackendConnection::remember_stream_limit(size_t limit) {
  // RFC 9113 §6.5.2: a server that names no limit has none, but a later one may not be so generous.
  if (backend_ != nullptr && limit != 0) backend_->stream_limit = std::min(limit, Backend::kUsualStreamLimit);
}

void BackendConnection::leave() {
  if (ready_) stream_.end_output();
  close();
}

void BackendConnection::close() {
  if (backend_ == nullptr) return;
  set_available(false);
  timer_.stop();
  stream_.close();
  stream_.loop().retire(std::exchange(backend_, nullptr)->connections_.remove(*this));
}

void BackendConnection::lose(const BackendError& error) {
  close();
  on_lost(error);
}

}  // namespace twostep::proxy
