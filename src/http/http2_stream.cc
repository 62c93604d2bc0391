#include "http/http2_stream.h"

#include <algorithm>

#include <nghttp2/nghttp2.h>

#include "http/field_list.h"

namespace twostep::http {
namespace {

// A record with less room than this is sent as it is, rather than given a tiny frame.
constexpr size_t kSmallestFrame = 64;

// Smaller writes are queued, to share a system call with other streams. Larger ones skip that copy.
constexpr size_t kWorthSendingAtOnce = 16 << 10;

// What fills the fifteen records of a stream's largest write, and leaves no scrap for a sixteenth.
constexpr size_t kLargestBody = 15 * ((16 << 10) - kFrameHeaderSize);

using Http2Fields = FieldList<nghttp2_nv, NGHTTP2_NV_FLAG_NO_INDEX>;

}  // namespace

struct Http2Stream::Source : nghttp2_data_provider {
  explicit Source(Http2Stream& stream) : nghttp2_data_provider{{.ptr = &stream}, read} {}

  static ssize_t read(nghttp2_session*, int32_t, uint8_t*, size_t most, uint32_t* flags,
                      nghttp2_data_source* from, void*) {
    return static_cast<Http2Stream*>(from->ptr)->plan_frame(most, *flags);
  }
};

std::string_view name(Http2Error error) { return nghttp2_http2_strerror(static_cast<uint32_t>(error)); }

Http2Stream::Http2Stream(Http2Session& session, Handler& handler, int32_t id)
    : session_(session), handler_(handler), id_(id) {
  if (!has_begun()) return;
  ++session_.open_streams_;
  nghttp2_session_set_stream_user_data(session_.session_, id_, this);
}

bool Http2Stream::send_request(const Request& request, std::string_view scheme,
                               std::optional<IpAddress> uploader) {
  Http2Fields fields;
  fields.add(":method", request.method);
  fields.add(":scheme", scheme);
  fields.add(":authority", request.authority);
  fields.add(":path", request.target);
  if (request.accepts_trailers) fields.add("te", "trailers");
  fields.add_length(request.content_length);
  fields.add(request.headers);

  unsent_heads_.set(fields.bytes());
  answers_head_ = request.is_head();
  length_left_ = request.content_length.value_or(UINT64_MAX);
  awaiting_response_ = true;
  const Source source(*this);
  id_ = std::max(0, nghttp2_submit_request(session_.session_, nullptr, fields.data(), fields.size(),
                                           request.has_body ? &source : nullptr, this));
  session_.host_.schedule_send();
  if (!has_begun()) return false;
  ++session_.open_streams_;
  has_body_ = request.has_body;
  uploader_ = uploader;
  if (has_body_) session_.uploads_.push_back(this);
  return true;
}

void Http2Stream::send_response(const Response& response) {
  if (closed_ || reset_) return;
  const bool switches = response.status == kSwitchingProtocols;
  const std::string status = std::to_string(switches ? 200 : response.status);
  Http2Fields fields;
  fields.add(":status", status);
  // curl 7.88 stops reading once it has a stated length. After a success it goes on uploading, and would wait
  // for ever for a window update.
  const bool overtakes_upload = response.status < 300 && response.has_body && upload_needs_window();
  if (response.status >= 200 && response.status != 204 && !overtakes_upload) {
    fields.add_length(response.content_length);
  }
  fields.add(response.headers);
  unsent_heads_.set(unsent_heads_.bytes() + fields.bytes());

  if (response.is_interim()) {
    nghttp2_submit_headers(session_.session_, NGHTTP2_FLAG_NONE, id_, nullptr, fields.data(), fields.size(),
                           nullptr);
  } else {
    sent_error_ = response.status >= 300;
    has_body_ = response.has_body || switches;
    length_left_ = response.content_length.value_or(UINT64_MAX);
    const Source source(*this);
    nghttp2_submit_response(session_.session_, id_, fields.data(), fields.size(),
                            has_body_ ? &source : nullptr);
  }
  session_.host_.schedule_send();
}

void Http2Stream::send_body(Bytes data) {
  if (closed_ || reset_ || !has_body_) return;
  wake();
  length_left_ -= data.size();
  if (data.size() < kWorthSendingAtOnce) return queued_.append(data);
  if (!queued_.empty()) session_.send_early();
  if (!queued_.empty()) return queued_.append(data);
  // The last byte waits for END_STREAM, which nghttp2 would not send by itself into a full window.
  const Bytes held = data.last(length_left_ == 0 ? 1 : 0);
  lent_ = data.first(data.size() - held.size());
  wake();
  session_.host_.gather(lent_.size());
  session_.send_early();
  if (held.empty()) session_.host_.send_gathered();
  queued_.append(std::exchange(lent_, {}));
  queued_.append(held);
}

void Http2Stream::send_end(const Headers& trailers) {
  if (closed_ || reset_ || !has_body_) return;
  if (!trailers.empty()) trailers_ = trailers;
  ending_ = true;
  wake();
}

/// What it has sent, and the peer has yet to give window back for.
int64_t Http2Stream::unread_bytes() const {
  const int64_t window =
      nghttp2_session_get_remote_settings(session_.session_, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE);
  return std::max<int64_t>(window - nghttp2_session_get_stream_remote_window_size(session_.session_, id_), 0);
}

void Http2Stream::wake() {
  nghttp2_session_resume_data(session_.session_, id_);
  session_.host_.schedule_send();
}

void Http2Stream::reset(Http2Error error) {
  if (closed_ || reset_ || !has_begun()) return;
  reset_ = true;
  queued_.clear();  // A peer that does not read can keep the stream from closing.
  nghttp2_submit_rst_stream(session_.session_, NGHTTP2_FLAG_NONE, id_, static_cast<uint32_t>(error));
  session_.host_.schedule_send();
}

size_t Http2Stream::room() const {
  const int32_t window = std::min(nghttp2_session_get_stream_remote_window_size(session_.session_, id_),
                                  nghttp2_session_get_remote_window_size(session_.session_));
  const size_t allowed = kReadAhead + (session_.host_.congested() ? 0 : std::max(window, 0));
  return std::min(allowed - std::min(allowed, queued_.size()), kLargestBody);
}

ssize_t Http2Stream::plan_frame(size_t most, uint32_t& flags) {
  Http2Session::Host& host = session_.host_;
  if (reset_ || (unsent().empty() && !ending_)) return NGHTTP2_ERR_DEFERRED;
  if (host.congested()) return NGHTTP2_ERR_PAUSE;

  size_t size = std::min({most, unsent().size(), session_.share_of_window(*this)});
  if (size == 0 && !unsent().empty()) {
    if (std::ranges::count(session_.held_back_, id_) == 0) session_.held_back_.push_back(id_);
    return NGHTTP2_ERR_DEFERRED;
  }
  size_t record_room = host.record_room(kFrameHeaderSize + size);
  if (record_room < kFrameHeaderSize + std::min(size, kSmallestFrame)) {
    host.end_record();
    record_room = std::max(host.record_room(kFrameHeaderSize + size), kFrameHeaderSize + kSmallestFrame);
  }
  size = std::min(size, record_room - kFrameHeaderSize);

  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (ending_ && size == unsent().size()) {
    flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!trailers_.empty()) {
      flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      Http2Fields fields;
      fields.add(trailers_);
      nghttp2_submit_trailer(session_.session_, id_, fields.data(), fields.size());
    }
  }
  return static_cast<ssize_t>(size);
}

void Http2Stream::write_frame(Bytes header, size_t size) {
  session_.host_.write(header);
  session_.host_.write(unsent().first(size));
  if (queued_.empty()) {
    lent_ = lent_.subspan(size);
  } else {
    queued_.consume(size);
  }
}

void Http2Stream::release_window() {
  if (closed_ || withheld_ == 0) return;
  released_ += withheld_;
  nghttp2_session_consume_stream(session_.session_, id_, std::exchange(withheld_, 0));
  session_.host_.schedule_send();
}

/// Whether its reader has taken a good deal, and is keeping up.
bool Http2Stream::deserves_wide_window() const { return withheld_ == 0 && released_ >= kStreamWindow / 4; }

void Http2Stream::fit_window() {
  const bool wide = !session_.frugal_ &&
                    (wide_ || (deserves_wide_window() && handler_.admit_wide_window() && claim_wide_slot()));
  if (std::exchange(wide_, wide) == wide) return;
  // nghttp2 applies a change of the setting to every stream once the peer has acknowledged it.
  const auto usual =
      nghttp2_session_get_local_settings(session_.session_, NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE);
  nghttp2_session_set_local_window_size(session_.session_, NGHTTP2_FLAG_NONE, id_,
                                        wide ? kWideStreamWindow : static_cast<int32_t>(usual));
}

bool Http2Stream::claim_wide_slot() {
  if (!has_wide_slot_ && !closed_ && session_.wide_streams_ < kMostWideStreams) {
    has_wide_slot_ = true;
    ++session_.wide_streams_;
  }
  return has_wide_slot_;
}

bool Http2Stream::upload_needs_window() const {
  if (received_end_) return false;
  const int32_t window = nghttp2_session_get_stream_local_window_size(session_.session_, id_);
  return upload_left_.value_or(UINT64_MAX) > static_cast<uint64_t>(std::max(window, 0));
}

/// Returns whether an end that comes now is the client's way to stop its upload, as it is curl's.
bool Http2Stream::abandon_upload() {
  if (!sent_error_ || upload_left_.value_or(0) == 0) return false;
  upload_left_.reset();
  handler_.on_upload_abandoned();
  return true;
}

void Http2Stream::receive_end(Headers& trailers) {
  // curl 7.88 notices that its own frame closed the stream only when something more arrives.
  if (sent_end_ && session_.role_ == Http2Session::Role::kServer) session_.ping();
  received_end_ = true;
  handler_.on_end(trailers);
}

void Http2Stream::mark_closed() {
  closed_ = true;
  --session_.open_streams_;
  if (has_body_) std::erase(session_.uploads_, this);
  if (has_wide_slot_) --session_.wide_streams_;
}

}  // namespace twostep::http
