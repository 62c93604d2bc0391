#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "base/time.h"
#include "base/token_bucket.h"
#include "http/field_block.h"
#include "http/http2_frame_scanner.h"
#include "http/message.h"

struct nghttp2_session;

namespace twostep::http {

class Http2Stream;
enum class Http2Error : uint32_t;

/// One HTTP/2 connection, in either role, on nghttp2: bytes in, bytes out, no socket.
///
/// The connection's window is returned at once and each stream's only as its data is passed on, so a
/// stalled stream holds up no other. A server may not do the same, so uploads to it leave part of the
/// connection's window to each other. Streams' handlers are called only from `receive` and `send`.
class Http2Session {
 public:
  enum class Role : uint8_t { kServer, kClient };

  /// What nghttp2 allocates for a session whose HPACK tables are full.
  static constexpr size_t kUsualBytes = 32 << 10;

  class Host {
   public:
    virtual void write(Bytes bytes) = 0;
    virtual bool congested() const = 0;

    /// While it is, streams get small windows.
    virtual bool short_of_memory() const { return false; }

    /// The room left in the TLS record being filled. DATA frames end where records do.
    virtual size_t record_room(size_t wanted) = 0;
    virtual void end_record() = 0;

    /// About `size` bytes are coming in many writes, and should leave together: at `send_gathered`, if they
    /// are worth it, or else with whatever follows them.
    virtual void gather(size_t /*size*/) {}
    virtual void send_gathered() {}

    /// Asks for a call of `send`, soon but not from here.
    virtual void schedule_send() = 0;

    /// A server's host accepts the new stream `id` by making an `Http2Stream` for it.
    virtual void on_request(int32_t /*id*/, Parsed<Request>&& /*request*/) {}

    /// The new stream `id` has a malformed head, and is being reset. If the host makes an `Http2Stream` for
    /// it, that gets `on_refusal`.
    virtual void on_malformed_request(int32_t /*id*/) {}

    /// A stream was refused because too many are open.
    virtual void on_too_many_streams() {}

   protected:
    ~Host() = default;
  };

  /// A server takes `max_streams` at once. A client assumes as much until the server has spoken.
  Http2Session(Role role, Host& host, const Limits& limits, size_t max_streams);
  ~Http2Session();
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;

  /// For the header blocks that are yet to come.
  void set_limits(const Limits& limits) { limits_ = limits; }

  /// Why the peer must be dropped.
  struct Violation {
    std::string_view why;
    std::string_view limit = {};  // The cap that it exceeded, if it did.
  };

  /// Handles all of `input`, or as much as comes before a violation.
  void receive(Bytes input, Instant now);

  /// Writes frames until none is ready or the host is congested.
  void send();

  /// Nothing is left to say or hear, and the connection should close.
  bool finished() const;

  /// A header block has begun and not ended.
  bool reading_head() const { return block_ != nullptr; }

  /// Once there is one, call `send` a last time, for the GOAWAY, and close.
  const std::optional<Violation>& violation() const { return violation_; }

  /// For a client: how many streams the server takes at once. Zero after its GOAWAY.
  size_t stream_capacity() const;

  /// Warns the peer, and calls `go_away` a round trip later, so that no request in flight is lost (§6.8).
  void begin_shutdown();

  /// Refuses new streams. Open ones go on.
  void go_away();

  void ping();

  /// Makes a peer that is alive say something. It is not a PING, since gRPC servers hang up after a few of
  /// those.
  void probe();

  /// For a client: whether uploads have left so little of the server's window for the connection that another
  /// would have to wait for them.
  bool send_window_is_low() const;

  /// An estimate of its memory, without its streams.
  size_t held_bytes() const;

 private:
  friend class Http2Stream;
  struct Callbacks;

  /// nghttp2 must not be entered twice, so only an idle session sends.
  enum class Activity : uint8_t { kIdle, kBusy, kSendingEarly };

  /// What sending has to tell a stream's handler.
  struct Notice {
    enum class Event : uint8_t { kSent, kRejected, kClosed };

    Http2Stream* stream;
    Event event;
    Http2Error error = {};

    void deliver() const;
    bool operator==(const Notice&) const = default;
  };

  /// Like `send`, but holds the notices back for the next `send` or `receive`.
  void send_early() { write_frames(Activity::kSendingEarly); }
  void write_frames(Activity activity);
  void notify(const Notice& notice);
  void deliver_held_notices();

  Http2Stream* find_stream(int32_t id) const;
  void submit_settings();
  void follow_memory();
  int32_t window_reserve() const;
  size_t share_of_window(const Http2Stream& stream) const;
  void wake_held_back();
  void feed(Bytes input);
  void count_ignored_frames();
  void note_frame(uint8_t type, uint8_t flags, size_t size);
  void end_for_flood(const Violation& violation);
  void finish_block(int32_t id, bool ends_stream, bool is_request);
  void accept(int32_t id, Parsed<Request>&& request);
  void reject_block(int32_t id, bool is_request);
  bool mark_rejected(Http2Stream& stream);
  bool disowns(int32_t id) const;

  Role role_;
  Host& host_;
  Limits limits_;
  nghttp2_session* session_ = nullptr;
  FrameScanner scanner_;
  std::unique_ptr<FieldBlock> block_;  // Header blocks never interleave, so one serves all streams.
  int32_t block_stream_ = 0;
  std::unique_ptr<Excerpt> rejected_field_;  // Of that block, as nghttp2 describes it.
  std::optional<int32_t> last_accepted_;     // The stream that our GOAWAY names.
  std::optional<Violation> violation_;
  std::vector<Notice> held_notices_;
  // Streams that end by a reset before their response has. A browser that leaves a page makes a burst.
  TokenBucket resets_{1000, 100};
  // Frames that carry no message. Sending data earns more, since it draws window updates and pings.
  TokenBucket idle_frames_{5000, 500};
  size_t max_streams_;
  size_t open_streams_ = 0;
  std::vector<const Http2Stream*> uploads_;  // A client's open streams that have a body.
  std::vector<int32_t> held_back_;           // Streams that must not use the rest of the connection's window.
  uint64_t slight_frames_ = 0;               // Those that have been counted.
  int32_t widest_send_window_ = 65'535;
  uint8_t wide_streams_ = 0;
  Activity activity_ = Activity::kIdle;
  bool broken_ = false;  // nghttp2 has given up, and must not be called again.
  bool shutting_down_ = false;
  bool frugal_ = false;  // The peer has been told to use small windows.
};

}  // namespace twostep::http
