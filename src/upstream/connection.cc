#include "upstream/connection.h"

#include <algorithm>

namespace twostep::upstream {
namespace {

// Only one client can use such a connection, and it may have left.
constexpr Duration kProxyHeaderIdleTimeout = std::chrono::seconds(2);

}  // namespace

Connection::Connection(ConnectionPool& pool, const Caller& caller)
    : pool_(&pool),
      settings_(pool.settings_),
      stream_(pool.loop_, this),
      timer_(pool.loop_, [this] { on_timeout(); }),
      handshake_(pool.dial(stream_, caller.peer)),
      owner_(caller.owner()),
      sharing_(caller.sharing) {
  extend_connect_timeout(caller.connect_timeout);
}

void Connection::extend_connect_timeout(Duration timeout) {
  const Instant deadline = stream_.loop().now() + timeout;
  if (deadline <= connect_deadline_) return;
  connect_deadline_ = deadline;
  timer_.start(timeout);
}

void Connection::on_ready() {
  ready_ = true;
  handshake_.reset();
  timer_.stop();
  on_connected();
}

void Connection::on_failure(const net::Stream::Failure& failure) {
  lose(BackendError::from(failure, ready_));
}

void Connection::on_timeout() {
  if (ready_) return leave();
  lose(BackendError::connect_timeout());
}

void Connection::set_available(bool available) {
  if (pool_ == nullptr || sharing_ == Sharing::kSingleUse) return;
  if (std::exchange(available_, available) == available) return;
  auto& list = pool_->available_[owner_];
  if (available) return list.push_back(this);
  const auto found = std::find(list.rbegin(), list.rend(), this);
  if (found != list.rend()) list.erase(std::next(found).base());
  if (list.empty() && owner_ != 0) pool_->available_.erase(owner_);
}

Duration Connection::idle_timeout() const {
  if (sharing_ == Sharing::kSingleUse) return {};
  if (sharing_ == Sharing::kProxyHeader) return std::min(kProxyHeaderIdleTimeout, settings_->idle_timeout);
  return settings_->idle_timeout;
}

void Connection::set_idle(bool idle) {
  if (!ready_ || pool_ == nullptr) return;
  if (idle) {
    note_maybe_quiet();
    timer_.start(idle_timeout());
  } else {
    quiet_since_.reset();
    timer_.stop();
  }
}

void Connection::note_maybe_quiet() {
  if (!quiet_since_) quiet_since_ = stream_.loop().now();
}

Duration Connection::quiet_time() const {
  return quiet_since_ ? stream_.loop().now() - *quiet_since_ : Duration{};
}

void Connection::remember_stream_limit(size_t limit) {
  // RFC 9113 §6.5.2: a server that names no limit has none, but a later one may not be so generous.
  if (pool_ != nullptr && limit != 0)
    pool_->stream_limit = std::min(limit, ConnectionPool::kUsualStreamLimit);
}

void Connection::leave() {
  if (ready_) stream_.end_output();
  close();
}

void Connection::close() {
  if (pool_ == nullptr) return;
  set_available(false);
  timer_.stop();
  stream_.close();
  stream_.loop().retire(std::exchange(pool_, nullptr)->connections_.remove(*this));
}

void Connection::lose(const BackendError& error) {
  close();
  on_lost(error);
}

}  // namespace twostep::upstream
