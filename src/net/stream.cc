#include "net/stream.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "base/text.h"

namespace twostep::net {
namespace {

constexpr size_t kHandshakeRead = 16 << 10;

// While memory is short. Sealed and framed, it still fits a 16 KiB block.
constexpr size_t kFrugalRead = 15 << 10;

// This much output is sent at once, while it is still in cache: waiting would save few system calls.
constexpr size_t kEagerSend = 64 << 10;

// One more record still fits a 256 KiB block.
constexpr size_t kMostGathered = 239 << 10;

// The kernel can take megabytes for a peer that does not read before the stream is congested.
constexpr size_t kWorthWatching = 128 << 10;

// Stands for the channel's own failure among `errno` values.
constexpr int kChannelFailed = -1;

bool would_block(int error) { return error == EAGAIN || error == EINTR; }

}  // namespace

void Stream::watch(Descriptor socket) {
  socket_ = std::move(socket);
  reader_.assign<&Stream::on_readable>(loop_, socket_.get(), EV_READ, this);
  writer_.assign<&Stream::on_writable>(loop_, socket_.get(), EV_WRITE, this);
}

void Stream::adopt(Descriptor socket) {
  watch(std::move(socket));
  reader_.enable();
}

void Stream::attach(Wire wire) {
  outgoing_ = true;
  channel_ = std::move(wire.channel);
  adopt(std::move(wire.socket));
}

std::optional<Stream::Wire> Stream::detach() {
  end_record();  // So that whatever the channel holds back is seen below.
  if (held_bytes() != 0 || cramped_ || unsent_limited_) return std::nullopt;
  reader_.enable(false);
  Wire wire{std::move(socket_), std::move(channel_)};
  close();
  return wire;
}

void Stream::connect(const SocketAddress& address, Bytes preamble, tls::Handshake* handshake) {
  auto socket = begin_connect(address);
  if (!socket) {
    early_failure_ = std::make_unique<Failure>(
        Failure{.text = error_text(socket.error().number), .lack = socket.error().lack});
    return loop_.defer(*this);
  }
  watch(std::move(*socket));
  outgoing_ = true;
  cramp_if_short_of_memory();
  output_.append(preamble);
  handshake_ = handshake;
  connecting_ = true;
  writer_.enable();
}

void Stream::on_connected() {
  if (const int error = take_error(socket())) return fail({.text = error_text(error)});
  connecting_ = false;
  reader_.enable();
  writer_.enable(false);
  loop_.defer(*this);
  handshake_ != nullptr ? advance_handshake() : handler_->on_ready();
}

void Stream::start_tls(tls::Handshake& handshake) {
  handshake_ = &handshake;
  awaits_hello_ = true;
  sealed_input_ = std::move(input_);
  resume_reading();
}

void Stream::resume_handshake() {
  if (handshake_ == nullptr) return;
  input_due_ = true;
  resume_reading();
}

bool Stream::yield_to_next_hello() {
  if (!loop_.yield_to_next_hello(handshake_step_)) return false;
  input_due_ = true;
  return true;
}

void Stream::resume_reading() {
  if (!is_open() || !socket_ || connecting_) return;
  if (!input_ended_) reader_.enable();
  if (input_ended_ || !input_.empty() || (handshake_ != nullptr && !sealed_input_.empty())) input_due_ = true;
  if (!input_due_) return;
  if (handshake_ != nullptr) return loop_.defer_costly(handshake_step_);
  loop_.defer(*this);
}

void Stream::on_readable() {
  if (handshake_ == nullptr) return read_socket();
  // Epoll is spared the change unless the step has to wait for a later turn.
  handshake_step_.scheduled() ? reader_.enable(false) : loop_.defer_costly(handshake_step_);
}

void Stream::HandshakeStep::run_deferred() {
  if (!stream.is_open()) return;
  stream.reader_.enable(!stream.input_ended_);
  if (stream.input_due_) {
    stream.input_due_ = false;
    stream.advance_handshake();
  } else if (!stream.input_ended_) {
    stream.read_socket();
  }
}

void Stream::read_socket() {
  size_t room = handshake_ != nullptr ? kHandshakeRead : std::min(handler_->input_room(), kLargestRead);
  if (room == 0) {
    reader_.enable(false);
    return watch_socket_memory();
  }
  switch (loop_.memory_pressure()) {
    case MemoryPressure::kNone: break;
    case MemoryPressure::kShort: room = std::min(room, kFrugalRead); break;
    case MemoryPressure::kExhausted: return;  // The socket stays readable, so the next turn asks again.
  }

  Buffer& wire = handshake_ != nullptr || channel_ ? sealed_input_ : input_;
  const ssize_t count = recv(socket(), wire.reserve(room).data(), room, 0);
  const int error = errno;
  wire.commit(std::max<ssize_t>(count, 0));
  if (count > 0) {
    last_activity_ = loop_.now();
    return process_wire();
  }
  if (count == 0) return on_end_of_file();
  if (!would_block(error)) fail({.text = error_text(error)});
}

/// A backend is usually near, so a small buffer costs it little speed. A client may not be.
void Stream::cramp_if_short_of_memory() {
  if (!outgoing_ || cramped_ || !loop_.short_of_memory()) return;
  cramped_ = true;
  shrink_receive_buffer(socket());
}

void Stream::watch_socket_memory() {
  if (!socket_memory_)
    socket_memory_ = std::make_unique<SocketMemory>(loop_, [this] { check_socket_memory(); });
  socket_memory_->begin();
}

void Stream::check_socket_memory() {
  const bool paused = !reader_.enabled() && !input_ended_;
  // Epoll is not asked about a paused socket, and would not tell of a reset.
  if (const int error = paused && !handler_->reads_after_write_error() ? take_error(socket()) : 0) {
    return fail({.text = error_text(error)});
  }
  unwatched_bytes_ = 0;
  const size_t bytes = queued_memory(socket());
  if (!paused && !congested() && bytes < kEagerSend) return socket_memory_->clear();
  if (paused) cramp_if_short_of_memory();
  last_activity_ = std::max(last_activity_, loop_.now() - time_since_delivery());
  socket_memory_->record(bytes);
}

void Stream::on_end_of_file() {
  // The kernel reports an error only once. If a write got it, reading sees what looks like a clean end.
  // EPIPE alone means that the peer did end first.
  if (write_error_ > 0 && write_error_ != EPIPE) return fail({.text = error_text(write_error_)});
  if (handshake_ != nullptr) {
    const std::string_view advice = handshake_->advice_if_closed();
    return fail(
        {.text = fmt::format("closed during the TLS handshake{}{}", advice.empty() ? "" : "; ", advice)});
  }
  if (!sealed_input_.empty()) return fail({.text = "closed in the middle of a TLS record"});
  input_ended_ = true;
  input_end_unproven_ = channel_ != nullptr && !close_notify_waived_;
  reader_.enable(false);
  deliver_input();
}

void Stream::process_wire() {
  if (handshake_ != nullptr) return advance_handshake();
  channel_ ? open_records() : deliver_input();
}

void Stream::advance_handshake() {
  awaits_hello_ = false;
  const bool had_output = !output_.empty();
  const auto status = handshake_->advance(sealed_input_, output_, WallClock::now());
  loop_.defer(*this);
  switch (status) {
    case tls::HandshakeStatus::kNeedInput: return sealed_input_.shrink();
    case tls::HandshakeStatus::kWaiting: return reader_.enable(handshake_step_.scheduled());
    case tls::HandshakeStatus::kFailed: return fail({.in_tls = true, .text = handshake_->failure()});
    case tls::HandshakeStatus::kDone: break;
  }
  // A request came with the client's Finished, so the ticket can share the response's system call.
  output_waits_ = !had_output && !sealed_input_.empty() && handshake_->output_can_wait();
  channel_ = std::exchange(handshake_, nullptr)->take_channel();
  if (!channel_) return fail({.in_tls = true, .text = "cannot take over the traffic keys"});
  handler_->on_ready();
  if (is_open() && !sealed_input_.empty()) open_records();
}

void Stream::open_records() {
  const size_t known = input_.size();
  const auto status = channel_->read(sealed_input_, input_, outlet());
  sealed_input_.shrink();
  if (!output_.empty()) loop_.defer(*this);
  if (status == tls::ReadStatus::kPeerClosed) {
    input_ended_ = true;
    reader_.enable(false);
    sealed_input_.clear();
  }
  if (input_.size() > known || input_ended_) deliver_input();
  if (status == tls::ReadStatus::kFailed) fail({.in_tls = true, .text = std::string(channel_->failure())});
}

void Stream::deliver_input() {
  input_due_ = false;
  handler_->on_input();
  input_.shrink();
}

void Stream::write(Bytes plaintext) {
  if (!is_writable()) return;
  output_waits_ = false;
  if (!channel_) {
    output_.append(plaintext);
  } else if (!channel_->write(plaintext, outlet())) {
    return fail_writes(kChannelFailed);
  }
  if (!gathering_ || output_.size() >= kMostGathered) send_gathered();
  loop_.defer(*this);
}

void Stream::gather(size_t size) {
  if (size < kEagerSend || !is_writable() || congested()) return;
  send_queued();
  if (!output_.empty()) return;
  gathering_ = true;
  output_.reserve(std::min(size + size / 32, kMostGathered));  // With the headers of frames and records.
  loop_.defer(*this);
}

void Stream::send_gathered() {
  gathering_ = false;
  // Ending the record too spares its last bytes a system call of their own.
  if (output_.size() >= kEagerSend && !congested()) flush();
}

size_t Stream::record_room(size_t wanted) {
  return channel_ ? channel_->record_room(outlet(), wanted) : SIZE_MAX;
}

void Stream::end_record() {
  if (channel_ && is_writable() && !channel_->flush(outlet())) fail_writes(kChannelFailed);
}

void Stream::flush() {
  if (!is_open()) return;
  end_record();
  gathering_ = false;
  output_.commit(0);  // Gives back any room that was gathered in vain.
  if (!congested()) send_queued();
}

void Stream::end_output() {
  if (is_writable() && channel_) channel_->close(outlet());
  end_output_unproven();
}

void Stream::end_output_unproven() {
  if (!is_writable()) return;
  end_record();
  output_ended_ = shutdown_due_ = true;
  flush();
}

void Stream::send_queued() {
  if (write_failed()) return output_.clear();
  if (output_.size() >= kFrugalRead / 2 && unsent_limited_ != loop_.short_of_memory()) {
    unsent_limited_ = !unsent_limited_;
    limit_unsent_bytes(socket(), unsent_limited_);
  }
  if (!output_.empty()) {
    const ssize_t count = send(socket(), output_.bytes().data(), output_.size(), MSG_NOSIGNAL);
    if (count < 0 && !would_block(errno)) return fail_writes(errno);
    output_.consume(std::max<ssize_t>(count, 0));
    if (count > 0) {
      last_send_ = last_activity_ = loop_.now();
      unwatched_bytes_ += static_cast<uint32_t>(count);
    }
  }
  writer_.enable(!output_.empty());
  if (congested() || unwatched_bytes_ >= kWorthWatching) watch_socket_memory();
  if (output_.empty() && shutdown_due_) {
    shutdown_due_ = false;
    shutdown(socket(), SHUT_WR);
  }
}

Duration Stream::time_since_delivery() const {
  return net::time_since_delivery(socket()).value_or(loop_.now() - last_send_);
}

void Stream::on_writable() {
  if (connecting_) return on_connected();
  send_queued();
  if (!congested() && !write_failed()) handler_->on_drained();
}

void Stream::fail_writes(int error) {
  if (error == kChannelFailed && !congested()) send_queued();  // Flush the TLS alert.
  write_error_ = error;
  write_error_due_ = true;
  output_.clear();
  writer_.enable(false);
  loop_.defer(*this);
}

void Stream::run_deferred() {
  if (early_failure_) return fail(*early_failure_);
  if (is_open() && input_due_ && handshake_ == nullptr) deliver_input();
  if (!output_waits_) flush();
  if (!is_open() || !write_error_due_) return;
  write_error_due_ = false;
  if (write_error_ == kChannelFailed) return fail({.in_tls = true, .text = std::string(channel_->failure())});
  handler_->reads_after_write_error() ? handler_->on_drained() : fail({.text = error_text(write_error_)});
}

void Stream::fail(const Failure& failure) {
  if (!is_open()) return;
  if (failure.in_tls) send_queued();  // The alert.
  Handler* handler = handler_;
  close();
  handler->on_failure(failure);
}

void Stream::close() {
  handler_ = nullptr;
  handshake_ = nullptr;
  reader_.enable(false);
  writer_.enable(false);
  if (socket_memory_) socket_memory_->clear();
  socket_.close();
}

void Stream::abort() {
  if (socket_) reset_on_close(socket());
  close();
}

std::optional<tls::PathState> Stream::path_state() {
  return relayed_ ? std::nullopt : net::path_state(socket());
}

}  // namespace twostep::net
