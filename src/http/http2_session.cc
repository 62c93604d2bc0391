#include "http/http2_session.h"

#include <algorithm>
#include <array>
#include <new>

#include <nghttp2/nghttp2.h>

#include "http/http2_stream.h"

namespace twostep::http {
namespace {

constexpr size_t kLargestFrame = 16384;

// Only the streams' windows hold data back.
constexpr int32_t kConnectionWindow = 64 << 20;

// The most of a server's window for the connection that is kept back from long uploads.
constexpr int32_t kLargestWindowReserve = 128 << 10;

// What nghttp2 allocates for a queued frame, and for the longest field.
constexpr size_t kQueuedFrameBytes = 192;
constexpr size_t kFieldBytes = 128 << 10;

// What a peer that does not read can make us queue.
constexpr size_t kMostUnsentAcks = 1000;
constexpr size_t kMostUnsentFrames = 10'000;

constexpr Http2Session::Violation kResetFlood{"too many streams were reset", "http2_resets"};
constexpr Http2Session::Violation kFrameFlood{"too many frames carried nothing", "http2_frames"};

constexpr Refusal kBrokenRules{400, "the message breaks the rules of HTTP/2"};

constexpr std::array<uint8_t, 8> kShutdownPing = {'s', 'h', 'u', 't', 'd', 'o', 'w', 'n'};

Sender sender_for(Http2Session::Role role) {
  return role == Http2Session::Role::kServer ? Sender::kClient : Sender::kBackend;
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_DATA || frame.hd.type == NGHTTP2_HEADERS) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

}  // namespace

struct Http2Session::Callbacks {
  static Http2Session& self(void* user_data) { return *static_cast<Http2Session*>(user_data); }

  static ssize_t send(nghttp2_session*, const uint8_t* data, size_t size, int, void* user_data) {
    self(user_data).host_.write({data, size});
    return static_cast<ssize_t>(size);
  }

  static int send_data(nghttp2_session*, nghttp2_frame*, const uint8_t* header, size_t size,
                       nghttp2_data_source* source, void*) {
    static_cast<Http2Stream*>(source->ptr)->write_frame({header, kFrameHeaderSize}, size);
    return 0;
  }

  static int frame_sent(nghttp2_session*, const nghttp2_frame* frame, void* user_data) {
    Http2Session& session = self(user_data);
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR &&
        !session.violation_) {
      session.violation_ = {nghttp2_http2_strerror(frame->goaway.error_code)};
    }
    // This reset is nghttp2's only sign of a body that differs from its declared length.
    if (frame->hd.type == NGHTTP2_RST_STREAM && frame->rst_stream.error_code == NGHTTP2_PROTOCOL_ERROR &&
        session.role_ == Role::kServer) {
      Http2Stream* stream = session.find_stream(frame->hd.stream_id);
      if (stream != nullptr && session.mark_rejected(*stream))
        session.notify({stream, Notice::Event::kRejected});
    }
    if (frame->hd.type != NGHTTP2_DATA && frame->hd.type != NGHTTP2_HEADERS) return 0;
    session.idle_frames_.earn(4);
    if (Http2Stream* stream = session.find_stream(frame->hd.stream_id)) {
      if (frame->hd.type == NGHTTP2_HEADERS) stream->unsent_heads_.set(0);
      if (ends_stream(*frame)) stream->sent_end_ = true;
      session.notify({stream, Notice::Event::kSent});
    }
    return 0;
  }

  static int frame_not_sent(nghttp2_session*, const nghttp2_frame* frame, int error, void* user_data) {
    Http2Stream* stream = self(user_data).find_stream(frame->hd.stream_id);
    if (stream != nullptr && error == NGHTTP2_ERR_FRAME_SIZE_ERROR) stream->reset(Http2Error::kInternal);
    return 0;
  }

  static int begin_frame(nghttp2_session*, const nghttp2_frame_hd* frame, void* user_data) {
    self(user_data).note_frame(frame->type, frame->flags, frame->length);
    return 0;
  }

  static int begin_headers(nghttp2_session*, const nghttp2_frame* frame, void* user_data) {
    Http2Session& session = self(user_data);
    session.block_ = std::make_unique<FieldBlock>(Version::kHttp2, sender_for(session.role_));
    session.block_stream_ = frame->hd.stream_id;
    session.idle_frames_.earn(2);  // Only now is it known that nghttp2 does not ignore the frame.
    return 0;
  }

  static int header(nghttp2_session*, const nghttp2_frame*, const uint8_t* name, size_t name_size,
                    const uint8_t* value, size_t value_size, uint8_t flags, void* user_data) {
    Http2Session& session = self(user_data);
    const Field field{as_text({name, name_size}), as_text({value, value_size}),
                      (flags & NGHTTP2_NV_FLAG_NO_INDEX) != 0};
    if (session.block_) session.block_->add(field, session.limits_);
    return 0;
  }

  /// A field with a forbidden byte. `FieldBlock` judges a backend's.
  static int invalid_header(nghttp2_session* handle, const nghttp2_frame* frame, const uint8_t* name,
                            size_t name_size, const uint8_t* value, size_t value_size, uint8_t flags,
                            void* user_data) {
    if (self(user_data).role_ == Role::kServer) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return header(handle, frame, name, name_size, value, value_size, flags, user_data);
  }

  /// Only this message names a field that nghttp2 rejects by itself. `frame_invalid` follows it.
  static int error_message(nghttp2_session*, int error, const char* text, size_t size, void* user_data) {
    const std::string_view message(text, size);
    const size_t field = message.find("name: ");
    if (error == NGHTTP2_ERR_HTTP_HEADER && message.starts_with("Invalid") &&
        field != std::string_view::npos) {
      self(user_data).rejected_field_ = std::make_unique<Excerpt>(message.substr(field));
    }
    return 0;
  }

  static int frame_invalid(nghttp2_session*, const nghttp2_frame* frame, int error, void* user_data) {
    if (frame->hd.type != NGHTTP2_HEADERS) return 0;
    Http2Session& session = self(user_data);
    // nghttp2 turns a stream over the limit away before it reads any field.
    if (!session.block_ && session.open_streams_ >= session.max_streams_) session.host_.on_too_many_streams();
    session.block_.reset();
    if (error == NGHTTP2_ERR_HTTP_HEADER || error == NGHTTP2_ERR_HTTP_MESSAGING) {
      session.reject_block(frame->hd.stream_id, frame->headers.cat == NGHTTP2_HCAT_REQUEST);
    }
    return 0;
  }

  static int frame_received(nghttp2_session*, const nghttp2_frame* frame, void* user_data) {
    Http2Session& session = self(user_data);
    if (frame->hd.type == NGHTTP2_HEADERS && session.block_) {
      session.finish_block(frame->hd.stream_id, ends_stream(*frame),
                           frame->headers.cat == NGHTTP2_HCAT_REQUEST);
    } else if (frame->hd.type == NGHTTP2_PING && session.shutting_down_ &&
               std::ranges::equal(frame->ping.opaque_data, kShutdownPing)) {
      session.go_away();
    }
    session.block_.reset();  // One is left over if its stream was reset before it ended.
    Http2Stream* stream = ends_stream(*frame) ? session.find_stream(frame->hd.stream_id) : nullptr;
    if (stream != nullptr && !stream->received_end_) {
      Headers no_trailers;
      stream->receive_end(no_trailers);
    }
    return 0;
  }

  static int data(nghttp2_session* handle, uint8_t, int32_t id, const uint8_t* data, size_t size,
                  void* user_data) {
    nghttp2_session_consume_connection(handle, size);
    if (Http2Stream* stream = self(user_data).find_stream(id)) {
      stream->withheld_ += size;
      if (stream->upload_left_) *stream->upload_left_ -= size;  // nghttp2 lets no more through.
      stream->handler_.on_body({data, size});
      stream->fit_window();
    }
    return 0;
  }

  static int stream_closed(nghttp2_session*, int32_t id, uint32_t error, void* user_data) {
    Http2Session& session = self(user_data);
    Http2Stream* stream = session.find_stream(id);
    // Counted here, because a peer can provoke our reset as cheaply as it sends its own.
    const bool wasted = stream == nullptr || (!stream->sent_end_ && !stream->reset_);
    if (wasted && session.role_ == Role::kServer) session.resets_.spend();
    if (id == session.block_stream_) session.block_.reset();  // nghttp2 will not say when it ends.
    if (stream == nullptr) return 0;
    stream->mark_closed();
    if (session.open_streams_ == 1) session.wake_held_back();
    session.notify({stream, Notice::Event::kClosed, static_cast<Http2Error>(error)});
    return 0;
  }

  static const nghttp2_session_callbacks* table() {
    static const nghttp2_session_callbacks* const callbacks = [] {
      nghttp2_session_callbacks* made = nullptr;
      if (nghttp2_session_callbacks_new(&made) != 0) throw std::bad_alloc();
      nghttp2_session_callbacks_set_send_callback(made, send);
      nghttp2_session_callbacks_set_send_data_callback(made, send_data);
      nghttp2_session_callbacks_set_on_frame_send_callback(made, frame_sent);
      nghttp2_session_callbacks_set_on_frame_not_send_callback(made, frame_not_sent);
      nghttp2_session_callbacks_set_on_begin_frame_callback(made, begin_frame);
      nghttp2_session_callbacks_set_on_begin_headers_callback(made, begin_headers);
      nghttp2_session_callbacks_set_on_header_callback(made, header);
      nghttp2_session_callbacks_set_on_invalid_header_callback(made, invalid_header);
      nghttp2_session_callbacks_set_error_callback2(made, error_message);
      nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(made, frame_invalid);
      nghttp2_session_callbacks_set_on_frame_recv_callback(made, frame_received);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, data);
      nghttp2_session_callbacks_set_on_stream_close_callback(made, stream_closed);
      return made;
    }();
    return callbacks;
  }
};

Http2Session::Http2Session(Role role, Host& host, const Limits& limits, size_t max_streams)
    : role_(role), host_(host), limits_(limits), scanner_(sender_for(role)), max_streams_(max_streams) {
  nghttp2_option* options = nullptr;
  if (nghttp2_option_new(&options) != 0) throw std::bad_alloc();
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  // `FieldBlock` trims values. nghttp2 still rejects a padded host, length, `te` or pseudo-header, but for
  // `:protocol`.
  nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
  nghttp2_option_set_max_outbound_ack(options, kMostUnsentAcks);
  nghttp2_option_set_stream_reset_rate_limit(options, UINT32_MAX, UINT32_MAX);  // See `resets_`.
  nghttp2_option_set_max_continuations(options, 8 + limits.header_bytes / kLargestFrame);
  // The proxy adds to a head, and nghttp2 judges by a generous estimate.
  nghttp2_option_set_max_send_header_block_length(options, 4 * limits.header_bytes + (64 << 10));
  nghttp2_option_set_peer_max_concurrent_streams(options, static_cast<uint32_t>(max_streams));
  const auto create = role == Role::kServer ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
  const int error = create(&session_, Callbacks::table(), this, options);
  nghttp2_option_del(options);
  if (error != 0) throw std::bad_alloc();
  submit_settings();
}

Http2Session::~Http2Session() { nghttp2_session_del(session_); }

void Http2Session::submit_settings() {
  const std::array<nghttp2_settings_entry, 4> settings = {{
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<uint32_t>(max_streams_)},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindow},
      {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, static_cast<uint32_t>(limits_.header_bytes)},
      role_ == Role::kServer ? nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL, 1}
                             : nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
  }};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
}

void Http2Session::follow_memory() {
  if (frugal_ == host_.short_of_memory() || broken_) return;
  frugal_ = !frugal_;
  const nghttp2_settings_entry window{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
                                      frugal_ ? uint32_t{Http2Stream::kFrugalWindow} : kStreamWindow};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &window, 1);
}

/// An eighth at most, because servers return their window only once up to three quarters of it are used.
int32_t Http2Session::window_reserve() const {
  return std::min(widest_send_window_ / 8, kLargestWindowReserve);
}

/// How much of the connection's window a stream may use now. Go's server returns it only as each handler
/// reads, so the more a stream has sent that is still unread, the more of the reserve it must leave. One
/// client's streams together must leave half.
size_t Http2Session::share_of_window(const Http2Stream& stream) const {
  if (role_ == Role::kServer || open_streams_ == 1) return SIZE_MAX;
  const int64_t window = nghttp2_session_get_remote_window_size(session_);
  const int64_t reserve = window_reserve();
  if (window >= reserve + int64_t{kLargestFrame}) return SIZE_MAX;
  int64_t unread_of_client = 0;
  for (const Http2Stream* upload : uploads_) {
    if (stream.uploader_ && upload->uploader_ == stream.uploader_) unread_of_client += upload->unread_bytes();
  }
  const int64_t kept =
      std::max(std::min(stream.unread_bytes(), reserve), std::min(unread_of_client, reserve / 2));
  return std::max<int64_t>(window - kept, 0);
}

void Http2Session::wake_held_back() {
  for (const int32_t id : std::exchange(held_back_, {})) nghttp2_session_resume_data(session_, id);
}

bool Http2Session::send_window_is_low() const {
  return nghttp2_session_get_remote_window_size(session_) <= window_reserve();
}

size_t Http2Session::held_bytes() const {
  return kUsualBytes + kQueuedFrameBytes * nghttp2_session_get_outbound_queue_size(session_) +
         (reading_head() ? kFieldBytes + limits_.header_bytes : 0);
}

Http2Stream* Http2Session::find_stream(int32_t id) const {
  return static_cast<Http2Stream*>(nghttp2_session_get_stream_user_data(session_, id));
}

void Http2Session::receive(Bytes input, Instant now) {
  deliver_held_notices();  // First, since the input may end the streams that they name.
  host_.schedule_send();
  resets_.refill(now);
  idle_frames_.refill(now);
  follow_memory();
  while (const auto end = scanner_.find_empty_end(input)) {
    feed(input.first(end->offset));
    // nghttp2 would reset an abandoned upload for its length, and so cut off the answer that stopped it.
    Http2Stream* stream = violation_ ? nullptr : find_stream(end->stream);
    if (stream == nullptr || !stream->abandon_upload()) feed(input.subspan(end->offset, kFrameHeaderSize));
    input = input.subspan(end->offset + kFrameHeaderSize);
  }
  feed(input);
  count_ignored_frames();
  if (role_ == Role::kServer || broken_) return;
  widest_send_window_ = std::max(widest_send_window_, nghttp2_session_get_remote_window_size(session_));
  wake_held_back();
}

/// nghttp2 does not show the frames that it ignores, such as those of unknown type or on a closed stream.
void Http2Session::count_ignored_frames() {
  for (; slight_frames_ < scanner_.slight_frames(); ++slight_frames_) idle_frames_.spend();
  if (idle_frames_.overdrawn()) end_for_flood(kFrameFlood);
}

void Http2Session::feed(Bytes input) {
  if (violation_ || input.empty()) return;
  activity_ = Activity::kBusy;
  const ssize_t result = nghttp2_session_mem_recv(session_, input.data(), input.size());
  activity_ = Activity::kIdle;
  if (result >= 0) {
    if (nghttp2_session_get_outbound_queue_size(session_) > kMostUnsentFrames) end_for_flood(kFrameFlood);
    return;
  }
  broken_ = true;
  if (violation_) return;
  const bool flooded = result == NGHTTP2_ERR_FLOODED || result == NGHTTP2_ERR_TOO_MANY_CONTINUATIONS;
  violation_ = flooded ? kFrameFlood : Violation{nghttp2_strerror(static_cast<int>(result))};
}

void Http2Session::note_frame(uint8_t type, uint8_t flags, size_t size) {
  if (scanner_.is_slight(type, size)) ++slight_frames_;
  const bool is_data = type == NGHTTP2_DATA && (size != 0 || (flags & NGHTTP2_FLAG_END_STREAM) != 0);
  is_data ? idle_frames_.earn(1) : idle_frames_.spend();
  if (resets_.overdrawn()) end_for_flood(kResetFlood);
  if (idle_frames_.overdrawn()) end_for_flood(kFrameFlood);
}

void Http2Session::end_for_flood(const Violation& violation) {
  if (violation_) return;
  violation_ = violation;
  nghttp2_session_terminate_session(session_, NGHTTP2_ENHANCE_YOUR_CALM);
}

/// nghttp2 lets streams in until the GOAWAY is sent, and then tells the peer that they were never acted on.
bool Http2Session::disowns(int32_t id) const { return last_accepted_ && id > *last_accepted_; }

void Http2Session::finish_block(int32_t id, bool ends_stream, bool is_request) {
  const std::unique_ptr<FieldBlock> block = std::move(block_);
  if (is_request) return accept(id, std::move(*block).to_request(ends_stream));
  Http2Stream* stream = find_stream(id);
  if (stream == nullptr) return;

  if (stream->awaiting_response_) {
    auto response = std::move(*block).to_response(ends_stream, stream->answers_head_);
    if (!response) return stream->handler_.on_refusal(response.error());
    stream->awaiting_response_ = response->is_interim();
    stream->handler_.on_response(*response);
  } else if (auto trailers = std::move(*block).to_trailers()) {
    stream->receive_end(*trailers);
  } else {
    if (role_ == Role::kServer) resets_.spend();  // It abandons a request as surely as a reset does.
    stream->handler_.on_refusal(trailers.error());
  }
}

void Http2Session::accept(int32_t id, Parsed<Request>&& request) {
  if (disowns(id)) return;
  const auto length = request ? request->content_length : std::nullopt;
  host_.on_request(id, std::move(request));
  if (Http2Stream* stream = length ? find_stream(id) : nullptr) stream->upload_left_ = length;
}

void Http2Session::reject_block(int32_t id, bool is_request) {
  Refusal refusal = kBrokenRules;
  if (const auto field = std::move(rejected_field_)) refusal.line = *field;
  if (is_request && !disowns(id)) host_.on_malformed_request(id);
  Http2Stream* stream = find_stream(id);
  if (stream != nullptr && mark_rejected(*stream)) stream->handler_.on_refusal(refusal);
}

/// Notes that nghttp2 resets the stream. Returns whether that is news to its handler.
bool Http2Session::mark_rejected(Http2Stream& stream) {
  if (std::exchange(stream.reset_, true)) return false;
  if (role_ == Role::kServer && !stream.sent_end_) resets_.spend();
  return true;
}

void Http2Session::Notice::deliver() const {
  switch (event) {
    case Event::kSent: return stream->handler_.on_sent();
    case Event::kRejected: return stream->handler_.on_refusal(kBrokenRules);
    case Event::kClosed: return stream->handler_.on_closed(error);
  }
}

void Http2Session::notify(const Notice& notice) {
  if (activity_ != Activity::kSendingEarly) return notice.deliver();
  if (held_notices_.empty() || held_notices_.back() != notice) held_notices_.push_back(notice);
  host_.schedule_send();
}

void Http2Session::deliver_held_notices() {
  if (held_notices_.empty() || activity_ != Activity::kIdle) return;
  activity_ = Activity::kBusy;
  for (const Notice& notice : std::exchange(held_notices_, {})) notice.deliver();
  activity_ = Activity::kIdle;
}

void Http2Session::send() {
  deliver_held_notices();
  write_frames(Activity::kBusy);
}

void Http2Session::write_frames(Activity activity) {
  if (activity_ != Activity::kIdle || broken_ || host_.congested()) return;
  activity_ = activity;
  const int error = nghttp2_session_send(session_);
  activity_ = Activity::kIdle;
  broken_ = error != 0;
  if (broken_) violation_ = {nghttp2_strerror(error)};
}

bool Http2Session::finished() const {
  return nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0;
}

size_t Http2Session::stream_capacity() const {
  if (violation_ || nghttp2_session_check_request_allowed(session_) == 0) return 0;
  return nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

void Http2Session::begin_shutdown() {
  if (std::exchange(shutting_down_, true)) return;
  nghttp2_submit_shutdown_notice(session_);
  send();  // nghttp2 would let the PING overtake it.
  nghttp2_submit_ping(session_, NGHTTP2_FLAG_NONE, kShutdownPing.data());
  host_.schedule_send();
}

void Http2Session::go_away() {
  if (last_accepted_) return;
  last_accepted_ = nghttp2_session_get_last_proc_stream_id(session_);
  nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE, *last_accepted_, NGHTTP2_NO_ERROR, nullptr, 0);
  host_.schedule_send();
}

void Http2Session::probe() {
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, nullptr, 0);
  host_.schedule_send();
}

void Http2Session::ping() {
  nghttp2_submit_ping(session_, NGHTTP2_FLAG_NONE, nullptr);
  host_.schedule_send();
}

}  // namespace twostep::http
