#include "upstream/connection.h"

#include <algorithm>

namespace twostep::upstream {
namespace {

// Only one client can use such a connection, and it may have left.
constexpr Duration kProxyHeaderIdleTimeout = std::chrono::seconds(2);

}  // namespace

Connection::Connection(ConnectionPool& pool, const Caller& caller, Permit permit, size_t bytes)
    : Holder(pool.holders_),
      pool_(&pool),
      settings_(pool.settings_),
      permit_(std::move(permit)),
      stream_(pool.loop_, this),
      timer_(pool.loop_, [this] { on_timeout(); }),
      handshake_(pool.dial(stream_, caller.peer)),
      bytes_(bytes),
      owner_(caller.owner()),
      sharing_(caller.sharing) {
  extend_connect_timeout(caller.connect_timeout);
}

Connection::Connection(ConnectionPool& pool, Handover& handover, size_t bytes)
    : Holder(pool.holders_),
      pool_(&pool),
      settings_(pool.settings_),
      permit_(std::move(handover.permit)),
      stream_(pool.loop_, this),
      timer_(pool.loop_, [this] { on_timeout(); }),
      quiet_since_(handover.quiet_since),
      bytes_(bytes),
      ready_(true) {
  if (settings_->waives_close_notify()) stream_.waive_close_notify();
  stream_.attach(std::move(handover.wire));
  set_available(true);
  set_idle(true);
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
  mark_idle(idle_);
  timer_.stop();
  on_connected();
}

void Connection::on_failure(const net::Stream::Failure& failure) {
  lose(BackendError::from(failure, ready_));
}

void Connection::on_timeout() {
  if (!ready_) return lose(BackendError::connect_timeout());
  if (sharing_ == Sharing::kAnyone) return leave();
  leave_early();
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

void Connection::mark_idle(bool idle) {
  memory_.set(idle ? 0 : bytes_ + (handshake_ ? tls::kHandshakeBytes : 0));
  if (std::exchange(idle_, idle) == idle) return;
  std::atomic<size_t>& count = pool_->listing_->idle;
  count.store(count.load(std::memory_order_relaxed) + (idle ? 1 : -1), std::memory_order_relaxed);
}

void Connection::set_idle(bool idle) {
  if (pool_ == nullptr) return;
  mark_idle(idle);
  if (!ready_) return;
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

void Connection::leave_early() {
  if (must_spare_port()) stream_.abort();
  leave();
}

std::shared_ptr<Handover> Connection::hand_over() {
  // An HTTP/2 session's state stays with its worker.
  if (!ready_ || sharing_ != Sharing::kAnyone || settings_->protocol != config::Protocol::kHttp1)
    return nullptr;
  auto wire = stream_.detach();
  if (!wire) return nullptr;
  auto handover = std::make_shared<Handover>(
      Handover{settings_, pool_->server().occupancy, std::move(permit_), std::move(*wire), quiet_since_});
  close();
  return handover;
}

void Connection::add_share_to(overload::Holding& holding, size_t sharers) const {
  holding.bytes += (memory_.bytes() + stream_.held_bytes()) / sharers;
  holding.socket_bytes += stream_.socket_bytes() / sharers;
  holding.backend_sockets += 1 / static_cast<double>(sharers);
}

overload::Holding Connection::holding() const {
  if (!idle_) return {};
  return {.use = sharing_ == Sharing::kLogin ? overload::Use::kIdle : overload::Use::kSpare,
          .moved = stream_.last_activity(),
          .bytes = stream_.held_bytes(),
          .socket_bytes = stream_.socket_bytes(),
          .backend_sockets = 1,
          .server = &pool_->server().address};
}

void Connection::give_way() {
  if (!idle_) return;
  stream_.abort();
  close();
}

void Connection::close() {
  if (pool_ == nullptr) return;
  set_available(false);
  mark_idle(false);
  timer_.stop();
  stream_.close();
  permit_ = {};
  stream_.loop().retire(std::exchange(pool_, nullptr)->connections_.remove(*this));
}

void Connection::lose(const BackendError& error) {
  close();
  on_lost(error);
}

}  // namespace twostep::upstream
