#pragma once

#include <nghttp3/nghttp3.h>

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/token_bucket.h"
#include "http/field_block.h"
#include "quic/connection.h"

namespace twostep::quic {

class Http3Stream;

/// RFC 9114 §8.1.
enum class Http3Error : uint16_t {
  kNone = NGHTTP3_H3_NO_ERROR,
  kInternal = NGHTTP3_H3_INTERNAL_ERROR,
  kCancelled = NGHTTP3_H3_REQUEST_CANCELLED,
};

/// The server's side of HTTP/3 on one connection, on nghttp3. Streams' handlers are called only from `send`
/// and the connection's `receive`.
class Http3Session final : public Application {
 public:
  class Host {
   public:
    /// Asks for a call of `send`, soon but not from here.
    virtual void schedule_send() = 0;

    /// Accepts the new stream `id` by making an `Http3Stream` for it.
    virtual void on_request(int64_t id, http::Parsed<http::Request>&& request) = 0;

    /// The connection is being closed for exceeding that limit.
    virtual void on_flood(std::string_view limit) = 0;

    virtual http::Limits limits() const = 0;

    /// While it is, streams get small windows.
    virtual bool short_of_memory() const = 0;

   protected:
    ~Host() = default;
  };

  /// `connection` must outlive the session, and be given nothing more once that is gone.
  Http3Session(Host& host, Connection& connection, size_t max_streams);
  ~Http3Session();
  Http3Session(const Http3Session&) = delete;
  Http3Session& operator=(const Http3Session&) = delete;

  /// In place of the connection's `send`.
  void send(Instant now);

  /// Warns the client, so that `go_away` loses no request that is on its way (RFC 9114 §5.2).
  void begin_shutdown();

  /// Refuses new requests. Open ones go on.
  void go_away();

  /// Whether any request has begun whose stream is not yet closed and acknowledged.
  bool has_streams() const { return !requests_.empty(); }

  /// When the oldest request began of those that the host has yet to be told of.
  std::optional<Instant> oldest_unfinished_head() const;

  /// Its memory, without its streams'.
  size_t held_bytes() const { return memory_.bytes() + unfinished_fields_.bytes(); }

 private:
  friend class Http3Stream;
  struct Callbacks;

  /// A request's stream, from its first field to its close.
  struct Slot {
    struct Held {
      http::Request request;
      size_t bytes;
    };

    Instant began;
    std::unique_ptr<http::FieldBlock> block;  // The head or the trailers, while they arrive.
    std::unique_ptr<Held> held;               // A whole head, until it is known whether a body follows.
    Http3Stream* stream = nullptr;
    size_t block_wire_bytes = 0;
  };

  struct Shutdown {
    enum class Side : uint8_t { kReading, kWriting };

    int64_t stream;
    Side side;
    uint64_t error;
  };

  void on_stream_data(int64_t id, Bytes data, bool ends) override;
  void on_stream_reset(int64_t id) override;
  void on_stream_acknowledged(int64_t id, uint64_t bytes) override;
  void on_stream_credit(int64_t id) override;
  void on_stream_closed(int64_t id, uint64_t error) override;
  void on_stream_limit(uint64_t streams) override;
  void make_offer(Offer& offer) override;
  void on_taken(int64_t id, size_t bytes, bool ended) override;
  void on_obstacle(int64_t id, Obstacle obstacle) override;

  void begin_block(Slot& slot);
  void add_field(Slot& slot, const http::Field& field);
  http::FieldBlock take_block(Slot& slot);
  void finish_head(int64_t id, Slot& slot, bool ends_stream);
  void stop_holding(int64_t id, Slot& slot, bool has_body);
  void announce(int64_t id, Slot& slot, http::Parsed<http::Request>&& request);
  void drop_fields(Slot& slot);

  Http3Stream* find_stream(int64_t id) const;
  void shut_down(const Shutdown& shutdown);
  void apply_shutdowns();
  void deliver_notices();
  void count_reset();
  void close_for_flood(std::string_view limit, std::string_view violation);

  /// Closes the connection if `result`, which is nghttp3's, is an error. Says whether all is well.
  bool check(nghttp3_ssize result);

  Host& host_;
  Connection& connection_;
  MemoryEstimate memory_;
  MemoryEstimate unfinished_fields_;
  nghttp3_mem allocator_;
  nghttp3_conn* session_ = nullptr;
  std::unordered_map<int64_t, Slot> requests_;
  std::vector<Shutdown> shutdowns_;
  std::vector<int64_t> notices_;  // Streams whose handlers have something to hear.
  // Streams that end by a reset before their response has. A browser that leaves a page makes a burst.
  TokenBucket resets_{1000, 100};
  Instant delivered_;         // When the client last acknowledged some of a body.
  size_t untaken_bytes_ = 0;  // In all streams' queues.
  size_t queued_bytes_ = 0;
  size_t unfinished_heads_ = 0;
  uint8_t wide_streams_ = 0;
  bool gone_away_ = false;
};

}  // namespace twostep::quic
