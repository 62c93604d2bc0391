#include "quic/http3/session.h"

#include <new>

#include <openssl/rand.h>

#include "quic/counting_allocator.h"
#include "quic/http3/stream.h"
#include "quic/native.h"

namespace twostep::quic {
namespace {

// A head that is somewhat too large is read to its end, and answered with 431.
constexpr size_t kMostExcessFieldBytes = 256 << 10;

bool is_request_stream(int64_t id) { return ngtcp2_is_bidi_stream(id) != 0; }

/// A stream's end often comes in a frame of its own. Backends refuse a chunked GET, so a request that seldom
/// has a body waits until it is known. One that usually has may belong to a two-way stream, and must not.
bool must_wait_for_body(const http::Request& request) {
  return request.has_body && !request.content_length && !request.headers.find("expect") &&
         request.method != "POST" && request.method != "PUT" && request.method != "PATCH";
}

}  // namespace

/// nghttp3's calls, turned into ours.
struct Http3Session::Callbacks {
  static Http3Session& self(void* user_data) { return *static_cast<Http3Session*>(user_data); }
  static Slot& slot(void* stream_data) { return *static_cast<Slot*>(stream_data); }

  static std::string_view text(const nghttp3_rcbuf* buffer) {
    const nghttp3_vec bytes = nghttp3_rcbuf_get_buf(buffer);
    return as_text({bytes.base, bytes.len});
  }

  static int begin_head(nghttp3_conn* handle, int64_t id, void* user_data, void*) {
    Http3Session& session = self(user_data);
    Slot& added = session.requests_[id];
    added.began = session.connection_.now();
    ++session.unfinished_heads_;
    session.begin_block(added);
    return nghttp3_conn_set_stream_user_data(handle, id, &added);
  }

  static int begin_trailers(nghttp3_conn*, int64_t id, void* user_data, void* stream_data) {
    self(user_data).stop_holding(id, slot(stream_data), true);
    self(user_data).begin_block(slot(stream_data));
    return 0;
  }

  static int field(nghttp3_conn*, int64_t, int32_t, nghttp3_rcbuf* name, nghttp3_rcbuf* value, uint8_t flags,
                   void* user_data, void* stream_data) {
    self(user_data).add_field(slot(stream_data),
                              {text(name), text(value), (flags & NGHTTP3_NV_FLAG_NEVER_INDEX) != 0});
    return 0;
  }

  static int end_head(nghttp3_conn*, int64_t id, int ends_stream, void* user_data, void* stream_data) {
    self(user_data).finish_head(id, slot(stream_data), ends_stream != 0);
    return 0;
  }

  static int end_trailers(nghttp3_conn*, int64_t, int, void* user_data, void* stream_data) {
    slot(stream_data).stream->receive_trailers(self(user_data).take_block(slot(stream_data)).to_trailers());
    return 0;
  }

  static int body(nghttp3_conn*, int64_t id, const uint8_t* data, size_t size, void* user_data,
                  void* stream_data) {
    self(user_data).stop_holding(id, slot(stream_data), true);
    slot(stream_data).stream->receive_body({data, size});
    return 0;
  }

  static int end_stream(nghttp3_conn*, int64_t id, void* user_data, void* stream_data) {
    self(user_data).stop_holding(id, slot(stream_data), false);
    slot(stream_data).stream->receive_end();
    return 0;
  }

  static int acknowledged(nghttp3_conn*, int64_t, uint64_t size, void*, void* stream_data) {
    slot(stream_data).stream->acknowledge(size);
    return 0;
  }

  template <Shutdown::Side kSide>
  static int shut_down(nghttp3_conn*, int64_t id, uint64_t error, void* user_data, void*) {
    self(user_data).shut_down({id, kSide, error});
    return 0;
  }

  static nghttp3_callbacks make_table() {
    nghttp3_callbacks table{};
    table.begin_headers = begin_head;
    table.recv_header = field;
    table.end_headers = end_head;
    table.begin_trailers = begin_trailers;
    table.recv_trailer = field;
    table.end_trailers = end_trailers;
    table.recv_data = body;
    table.end_stream = end_stream;
    table.acked_stream_data = acknowledged;
    table.stop_sending = shut_down<Shutdown::Side::kReading>;
    table.reset_stream = shut_down<Shutdown::Side::kWriting>;
    table.rand = [](uint8_t* out, size_t size) { RAND_bytes(out, size); };
    return table;
  }
};

Http3Session::Http3Session(Host& host, Connection& connection, size_t max_streams)
    : host_(host),
      connection_(connection),
      allocator_(CountingAllocator::table<nghttp3_mem>(memory_)),
      delivered_(connection.now()) {
  static const nghttp3_callbacks kCallbacks = Callbacks::make_table();
  nghttp3_settings settings;
  nghttp3_settings_default(&settings);
  // QPACK's dynamic table is off both ways. nghttp3 checks an entry each time that it is named, so one byte
  // from a client could cost thousands.
  settings.qpack_max_dtable_capacity = 0;
  settings.qpack_encoder_max_dtable_capacity = 0;
  if (nghttp3_conn_server_new(&session_, &kCallbacks, &settings, &allocator_, this) != 0)
    throw std::bad_alloc();
  nghttp3_conn_set_max_client_streams_bidi(session_, max_streams);
  nghttp3_conn_set_max_concurrent_streams(session_, max_streams);

  const auto control = connection.open_one_way_stream();
  const auto encoder = connection.open_one_way_stream();
  const auto decoder = connection.open_one_way_stream();
  if (!control || !encoder || !decoder) {
    connection.close(NGHTTP3_H3_GENERAL_PROTOCOL_ERROR, "the client allows too few one-way streams");
  } else if (check(nghttp3_conn_bind_control_stream(session_, *control))) {
    check(nghttp3_conn_bind_qpack_streams(session_, *encoder, *decoder));
  }
}

Http3Session::~Http3Session() { nghttp3_conn_del(session_); }

bool Http3Session::check(nghttp3_ssize result) {
  if (result >= 0) return true;
  const auto error = static_cast<int>(result);
  connection_.close(nghttp3_err_infer_quic_app_error_code(error), nghttp3_strerror(error));
  return false;
}

void Http3Session::on_stream_data(int64_t id, Bytes data, bool ends) {
  // It counts all but the body, whose window a stream gives back as that is passed on.
  const nghttp3_ssize consumed = nghttp3_conn_read_stream2(session_, id, data.data(), data.size(),
                                                           ends ? 1 : 0, to_native(connection_.now()));
  if (!check(consumed) || ends) return;
  connection_.extend_window(id, consumed);

  // nghttp3 would read a block of fields for ever.
  const auto found = requests_.find(id);
  if (found == requests_.end() || !found->second.block) return;
  found->second.block_wire_bytes += consumed;
  if (found->second.block_wire_bytes > host_.limits().header_bytes + kMostExcessFieldBytes)
    close_for_flood("header_bytes", "a block of fields has no end");
}

void Http3Session::begin_block(Slot& slot) {
  slot.block = std::make_unique<http::FieldBlock>(http::Version::kHttp3, http::Sender::kClient);
}

void Http3Session::add_field(Slot& slot, const http::Field& field) {
  const size_t others = unfinished_fields_.bytes() - slot.block->bytes();
  slot.block->add(field, host_.limits());
  unfinished_fields_.set(others + slot.block->bytes());
}

http::FieldBlock Http3Session::take_block(Slot& slot) {
  const auto block = std::move(slot.block);
  unfinished_fields_.set(unfinished_fields_.bytes() - block->bytes());
  return std::move(*block);
}

void Http3Session::finish_head(int64_t id, Slot& slot, bool ends_stream) {
  const size_t size = slot.block->bytes();
  auto request = take_block(slot).to_request(ends_stream);
  if (!request || !must_wait_for_body(*request)) return announce(id, slot, std::move(request));
  slot.held = std::make_unique<Slot::Held>(Slot::Held{std::move(*request), size});
  unfinished_fields_.set(unfinished_fields_.bytes() + size);
}

void Http3Session::stop_holding(int64_t id, Slot& slot, bool has_body) {
  if (!slot.held) return;
  http::Request request = std::move(slot.held->request);
  request.has_body = has_body;
  announce(id, slot, std::move(request));
}

void Http3Session::announce(int64_t id, Slot& slot, http::Parsed<http::Request>&& request) {
  drop_fields(slot);
  --unfinished_heads_;
  host_.on_request(id, std::move(request));
}

void Http3Session::drop_fields(Slot& slot) {
  if (slot.block) take_block(slot);
  if (const auto held = std::move(slot.held))
    unfinished_fields_.set(unfinished_fields_.bytes() - held->bytes);
}

std::optional<Instant> Http3Session::oldest_unfinished_head() const {
  if (unfinished_heads_ == 0) return std::nullopt;
  Instant oldest = Instant::max();
  for (const auto& [id, slot] : requests_) {
    if (slot.stream == nullptr) oldest = std::min(oldest, slot.began);
  }
  return oldest;
}

Http3Stream* Http3Session::find_stream(int64_t id) const {
  const auto found = requests_.find(id);
  return found != requests_.end() ? found->second.stream : nullptr;
}

void Http3Session::on_stream_reset(int64_t id) {
  if (!check(nghttp3_conn_shutdown_stream_read(session_, id)) || !is_request_stream(id)) return;
  if (Http3Stream* stream = find_stream(id)) return stream->receive_reset();
  shut_down({id, Shutdown::Side::kWriting, NGHTTP3_H3_REQUEST_INCOMPLETE});
}

void Http3Session::on_stream_acknowledged(int64_t id, uint64_t bytes) {
  check(nghttp3_conn_add_ack_offset(session_, id, bytes));
}

void Http3Session::on_stream_credit(int64_t id) {
  check(nghttp3_conn_unblock_stream(session_, id));
  if (Http3Stream* stream = find_stream(id)) stream->awaits_credit_ = false;
}

void Http3Session::on_stream_closed(int64_t id, uint64_t error) {
  const int result = nghttp3_conn_close_stream(session_, id, error);
  if ((result != NGHTTP3_ERR_STREAM_NOT_FOUND && !check(result)) || !is_request_stream(id)) return;
  connection_.allow_another_stream();
  auto closed = requests_.extract(id);
  if (closed.empty()) return count_reset();
  Slot& slot = closed.mapped();
  drop_fields(slot);
  if (slot.stream != nullptr) return slot.stream->receive_close();
  --unfinished_heads_;
  count_reset();
}

void Http3Session::on_stream_limit(uint64_t streams) {
  nghttp3_conn_set_max_client_streams_bidi(session_, streams);
}

void Http3Session::count_reset() {
  if (!resets_.take(connection_.now())) close_for_flood("http3_resets", "too many streams were reset");
}

void Http3Session::close_for_flood(std::string_view limit, std::string_view violation) {
  if (connection_.ending()) return;
  host_.on_flood(limit);
  connection_.close(NGHTTP3_H3_EXCESSIVE_LOAD, violation);
}

void Http3Session::send(Instant now) {
  apply_shutdowns();
  connection_.send(now);
  deliver_notices();
}

void Http3Session::shut_down(const Shutdown& shutdown) {
  shutdowns_.push_back(shutdown);
  host_.schedule_send();
}

void Http3Session::apply_shutdowns() {
  for (const auto [id, side, error] : std::exchange(shutdowns_, {})) {
    if (connection_.ending()) return;
    if (side == Shutdown::Side::kReading) {
      connection_.stop_reading(id, error);
      check(nghttp3_conn_shutdown_stream_read(session_, id));
    } else {
      connection_.stop_writing(id, error);
      nghttp3_conn_shutdown_stream_write(session_, id);
      // A client that acknowledges nothing can keep the stream from closing.
      if (Http3Stream* stream = find_stream(id)) stream->drop_queue();
    }
  }
}

void Http3Session::make_offer(Offer& offer) {
  if (connection_.ending()) return;
  std::array<nghttp3_vec, kMostPieces> pieces;
  int ends = 0;
  const nghttp3_ssize count =
      nghttp3_conn_writev_stream(session_, &offer.stream, &ends, pieces.data(), pieces.size());
  if (!check(count)) return;
  offer.piece_count = count;
  offer.ends = ends != 0;
  for (size_t i = 0; i < offer.piece_count; ++i) offer.pieces[i] = {pieces[i].base, pieces[i].len};
}

void Http3Session::on_taken(int64_t id, size_t bytes, bool ended) {
  check(nghttp3_conn_add_write_offset(session_, id, bytes));
  if (Http3Stream* stream = ended ? find_stream(id) : nullptr) stream->note_sent_end();
}

void Http3Session::on_obstacle(int64_t id, Obstacle obstacle) {
  Http3Stream* stream = find_stream(id);
  if (obstacle == Obstacle::kFlowControl) {
    nghttp3_conn_block_stream(session_, id);
    if (stream != nullptr) stream->awaits_credit_ = true;
  } else if (is_request_stream(id)) {
    nghttp3_conn_shutdown_stream_write(session_, id);
    if (stream != nullptr) stream->note_stopped();
  } else {
    check(NGHTTP3_ERR_H3_CLOSED_CRITICAL_STREAM);
  }
}

void Http3Session::deliver_notices() {
  // A handler may add more, and then asks for another call of `send`.
  for (const int64_t id : std::exchange(notices_, {})) {
    if (Http3Stream* stream = find_stream(id)) stream->deliver_notice();
  }
}

void Http3Session::begin_shutdown() {
  if (!gone_away_ && !connection_.ending()) check(nghttp3_conn_submit_shutdown_notice(session_));
  host_.schedule_send();
}

void Http3Session::go_away() {
  if (!std::exchange(gone_away_, true) && !connection_.ending()) check(nghttp3_conn_shutdown(session_));
  host_.schedule_send();
}

}  // namespace twostep::quic
