#include "quic/http3/stream.h"

#include "http/field_list.h"
#include "http/stream_window.h"

namespace twostep::quic {
namespace {

constexpr uint64_t kLargestRead = 256 << 10;

// Of all streams. Beyond it they read little at a time.
constexpr size_t kMostUntaken = 8 << 20;

// Of all streams. A client that leaves one packet unacknowledged makes us keep all that follows it.
constexpr size_t kMostQueued = 16 << 20;
constexpr size_t kMostQueuedFrugally = 256 << 10;

using Http3Fields = http::FieldList<nghttp3_nv, NGHTTP3_NV_FLAG_NEVER_INDEX>;

}  // namespace

Http3Stream::Http3Stream(Http3Session& session, Handler& handler, int64_t id)
    : session_(session), handler_(handler), id_(id), delivered_(session.connection_.now()) {
  session_.requests_.at(id).stream = this;
}

void Http3Stream::send_response(const http::Response& response) {
  if (output_ != Output::kNoResponse || session_.connection_.ending()) return;
  const std::string status = std::to_string(response.status);
  Http3Fields fields;
  fields.add(":status", status);
  if (response.status >= 200 && response.status != 204) fields.add_length(response.content_length);
  fields.add(response.headers);
  session_.host_.schedule_send();
  if (response.is_interim()) {
    session_.check(nghttp3_conn_submit_info(session_.session_, id_, fields.data(), fields.size()));
    return;
  }
  output_ = response.has_body ? Output::kBody : Output::kEnding;
  if (response.has_body && response.content_length.value_or(UINT64_MAX) > http::kReadAhead)
    share_the_connection();
  const nghttp3_data_reader reader{read_body};
  session_.check(nghttp3_conn_submit_response(session_.session_, id_, fields.data(), fields.size(),
                                              response.has_body ? &reader : nullptr));
}

/// By default a response goes whole before any later one (RFC 9218 §4.2), so a download would hold them all
/// up.
void Http3Stream::share_the_connection() {
  nghttp3_pri priority;
  if (nghttp3_conn_get_stream_priority(session_.session_, &priority, id_) != 0 ||
      priority.urgency != NGHTTP3_DEFAULT_URGENCY) {
    return;
  }
  priority.inc = 1;
  session_.check(nghttp3_conn_set_server_stream_priority(session_.session_, id_, &priority));
}

template <typename Change>
void Http3Stream::change_queue(Change change) {
  session_.untaken_bytes_ -= queue_.untaken();
  session_.queued_bytes_ -= queue_.held_bytes();
  change();
  session_.untaken_bytes_ += queue_.untaken();
  session_.queued_bytes_ += queue_.held_bytes();
}

void Http3Stream::send_body(Bytes data) {
  if (output_ != Output::kBody) return;
  change_queue([&] { queue_.append(data); });
  wake();
}

void Http3Stream::send_end(const http::Headers& trailers) {
  if (output_ != Output::kBody || session_.connection_.ending()) return;
  output_ = Output::kEnding;
  has_trailers_ = !trailers.empty();
  if (has_trailers_) {
    Http3Fields fields;
    fields.add(trailers);
    session_.check(nghttp3_conn_submit_trailers(session_.session_, id_, fields.data(), fields.size()));
  }
  wake();
}

void Http3Stream::wake() {
  if (!session_.connection_.ending()) session_.check(nghttp3_conn_resume_stream(session_.session_, id_));
  session_.host_.schedule_send();
}

nghttp3_ssize Http3Stream::read_body(nghttp3_conn*, int64_t, nghttp3_vec* pieces, size_t, uint32_t* flags,
                                     void*, void* slot) {
  Http3Stream& self = *static_cast<Http3Session::Slot*>(slot)->stream;
  Bytes piece;
  self.change_queue([&] { piece = self.queue_.take(); });
  if (self.output_ == Output::kEnding && self.queue_.untaken() == 0) {
    *flags |= NGHTTP3_DATA_FLAG_EOF | (self.has_trailers_ ? NGHTTP3_DATA_FLAG_NO_END_STREAM : 0);
  } else if (piece.empty()) {
    return NGHTTP3_ERR_WOULDBLOCK;
  }
  self.post_notice();
  pieces[0] = {const_cast<uint8_t*>(piece.data()), piece.size()};
  return 1;
}

size_t Http3Stream::room() const {
  const bool frugal = session_.host_.short_of_memory();
  if (session_.queued_bytes_ > (frugal ? kMostQueuedFrugally : kMostQueued))
    return queue_.held_bytes() == 0 ? http::kReadAhead : 0;
  // Topping the queue up would take many small reads.
  if (queue_.untaken() > http::kReadAhead / 2) return 0;
  if (frugal || output_ == Output::kNoResponse || session_.untaken_bytes_ > kMostUntaken)
    return http::kReadAhead;
  const Connection& connection = session_.connection_;
  const uint64_t sendable = std::min({connection.send_window(), connection.credit(id_), kLargestRead});
  return std::max<size_t>(sendable, http::kReadAhead);
}

void Http3Stream::acknowledge(size_t bytes) {
  if (output_ == Output::kReset) return;
  change_queue([&] { queue_.acknowledge(bytes); });
  delivered_ = session_.delivered_ = session_.connection_.now();
  // Otherwise the handler will hear when more is taken.
  if (output_ == Output::kBody && queue_.untaken() == 0) post_notice();
}

std::optional<Duration> Http3Stream::time_since_delivery(Instant now) const {
  if (!sending() || (queue_.held_bytes() == 0 && output_ != Output::kEnding)) return std::nullopt;
  return now - (awaits_credit_ ? delivered_ : session_.delivered_);
}

void Http3Stream::drop_queue() {
  change_queue([&] { queue_ = {}; });
}

void Http3Stream::note_sent_end() {
  output_ = Output::kSent;
  post_notice();
}

void Http3Stream::note_stopped() {
  output_ = Output::kStopped;
  post_notice();
}

void Http3Stream::post_notice() {
  if (!std::exchange(has_notice_, true)) session_.notices_.push_back(id_);
}

void Http3Stream::deliver_notice() {
  has_notice_ = false;
  if (output_ == Output::kStopped) return cancel();
  if (output_ == Output::kSent || (output_ == Output::kBody && room() != 0)) handler_.on_sent();
}

void Http3Stream::stop_reading(Http3Error error) {
  if (!std::exchange(reading_, false)) return;
  session_.shut_down({id_, Http3Session::Shutdown::Side::kReading, static_cast<uint64_t>(error)});
}

void Http3Stream::reset(Http3Error error) {
  stop_reading(error);
  if (closed_ || std::exchange(output_, Output::kReset) == Output::kReset) return;
  session_.shut_down({id_, Http3Session::Shutdown::Side::kWriting, static_cast<uint64_t>(error)});
}

void Http3Stream::cancel() {
  reset(Http3Error::kCancelled);
  session_.count_reset();
  handler_.on_cancelled();
}

void Http3Stream::receive_body(Bytes data) {
  withheld_ += data.size();
  if (reading_) handler_.on_body(data);
}

void Http3Stream::receive_trailers(http::Parsed<http::Headers>&& trailers) {
  if (!reading_) return;
  if (trailers) {
    trailers_ = std::move(*trailers);
    return;
  }
  stop_upload();
  session_.count_reset();  // It abandons a request as surely as a reset does.
  handler_.on_refusal(trailers.error());
}

void Http3Stream::receive_end() {
  if (!std::exchange(reading_, false)) return;
  http::Headers trailers = std::exchange(trailers_, {});
  handler_.on_end(trailers);
}

void Http3Stream::receive_reset() {
  const bool was_reading = std::exchange(reading_, false);
  if (output_ == Output::kNoResponse) return cancel();
  if (!was_reading) return;
  session_.count_reset();
  handler_.on_upload_cut();
}

void Http3Stream::receive_close() {
  closed_ = true;
  reading_ = false;
  drop_queue();
  if (has_wide_slot_) --session_.wide_streams_;
  if (sending()) {
    output_ = Output::kReset;
    cancel();
  }
  handler_.on_closed();
}

void Http3Stream::release_window() {
  if (!reading_ || withheld_ == 0) return;
  released_ += withheld_;
  size_t wanted = Connection::kInitialStreamWindow;
  if (!session_.host_.short_of_memory()) {
    const bool keeps_up = released_ >= http::kStreamWindow / 2;
    wanted = keeps_up && claim_wide_slot() ? http::kWideStreamWindow : http::kStreamWindow;
  }
  // Credit cannot be taken back, so a window shrinks only by what is not returned.
  const size_t outstanding = window_ - std::min(window_, std::exchange(withheld_, 0));
  window_ = std::max(wanted, outstanding);
  session_.connection_.extend_window(id_, window_ - outstanding);
  session_.host_.schedule_send();
}

bool Http3Stream::claim_wide_slot() {
  if (!has_wide_slot_ && !closed_ && session_.wide_streams_ < http::kMostWideStreams) {
    has_wide_slot_ = true;
    ++session_.wide_streams_;
  }
  return has_wide_slot_;
}

}  // namespace twostep::quic
