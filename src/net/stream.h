#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/address.h"
#include "base/buffer.h"
#include "net/loop.h"
#include "net/socket.h"
#include "net/socket_memory.h"
#include "net/watcher.h"
#include "tls/handshake.h"

namespace twostep::net {

/// A connection, plain or TLS, as two queues of plaintext.
///
/// No method calls the handler: news always arrives from the loop. Writes wait for the end of the loop's
/// turn, so that they share records and system calls. Epoll is told of changes only under backpressure.
class Stream final : Deferred, tls::PathProbe {
 public:
  /// Fifteen full records: sealed, they still fit a 256 KiB block.
  static constexpr size_t kLargestRead = 240 << 10;

  struct Failure {
    bool in_tls = false;  // TLS itself failed, and not the connection under it.
    std::string text;
    Lack lack = Lack::kNothing;
  };

  /// A connection that belongs to no loop.
  struct Wire {
    Descriptor socket;
    std::unique_ptr<tls::Channel> channel;  // Null without TLS.
  };

  class Handler {
   public:
    /// The connection is made and any handshake is done.
    virtual void on_ready() {}

    /// How much the next read may take. Zero stops reading until `resume_reading`.
    virtual size_t input_room() { return kLargestRead; }

    /// `input()` has grown or ended, or reading was resumed.
    virtual void on_input() = 0;

    /// The stream is no longer congested.
    virtual void on_drained() {}

    /// The stream has failed, and is closed.
    virtual void on_failure(const Failure& failure) = 0;

    /// Whether to go on reading after a write fails. A peer may answer and hang up before it has read
    /// everything, and its answer is still there to be read.
    virtual bool reads_after_write_error() const { return false; }

   protected:
    ~Handler() = default;
  };

  /// The stream is open from when it has a handler.
  explicit Stream(Loop& loop, Handler* handler = nullptr) : loop_(loop), handler_(handler) {}

  void set_handler(Handler& handler) { handler_ = &handler; }

  /// Starts reading from an accepted socket.
  void adopt(Descriptor socket);

  /// Goes on with a connection that was made by `connect`, and detached on any thread.
  void attach(Wire wire);

  /// Closes the stream but not the connection, which must be ready. Nothing if bytes are on their way
  /// through.
  std::optional<Wire> detach();

  /// Connects, sends `preamble` in the clear, and runs `handshake` unless it is null.
  void connect(const SocketAddress& address, Bytes preamble, tls::Handshake* handshake);

  /// Runs `handshake` on what is in `input()` and all that follows. It must last until `on_ready`.
  void start_tls(tls::Handshake& handshake);

  /// Goes on with a handshake that was waiting.
  void resume_handshake();

  /// For a handshake that is about to wait: see `Loop::yield_to_next_hello`.
  bool yield_to_next_hello();

  /// Says that the peer is a balancer, so that TCP's view of the path is not the client's.
  void mark_relayed() { relayed_ = true; }

  /// What has arrived. The handler consumes what it can use.
  Buffer& input() { return input_; }
  bool input_ended() const { return input_ended_; }

  /// The input ended without TLS's close_notify, so somebody on the path may have cut it short.
  bool input_end_unproven() const { return input_end_unproven_; }

  /// Takes an end without close_notify for a true one, for a peer that is known not to send it.
  void waive_close_notify() { close_notify_waived_ = true; }

  /// Reads again, and offers the handler any input that it left.
  void resume_reading();

  void write(Bytes plaintext);

  /// Makes room for `size` bytes that will come in many writes, and holds them back until `send_gathered` or
  /// the end of the turn.
  void gather(size_t size);
  void send_gathered();

  /// How many more bytes fit the TLS record that is being filled, for a caller that has `wanted` to write.
  size_t record_room(size_t wanted);

  /// Ends the record that is being filled, short.
  void end_record();

  /// Sends what is queued now, without waiting for the end of the turn.
  void flush();

  /// The socket takes no more for now. Writes are still queued; whoever feeds the stream should pause.
  bool congested() const { return writer_.enabled(); }

  /// How much a source may feed the stream now.
  size_t output_room() const { return congested() ? 0 : kLargestRead; }

  /// How long ago the peer last took some of our output, which a slow reader does without waking us.
  Duration time_since_delivery() const;

  /// When bytes last came or went. The kernel's own deliveries to a slow reader count within a second.
  Instant last_activity() const { return last_activity_; }

  /// The storage of its buffers.
  size_t held_bytes() const { return input_.capacity() + sealed_input_.capacity() + output_.capacity(); }

  /// What the kernel held for it within the last second, if that was much.
  size_t socket_bytes() const { return socket_memory_ ? socket_memory_->bytes() : 0; }

  /// Whether its receive buffer was made small for a shortage of memory, which cannot be undone.
  bool cramped() const { return cramped_; }

  /// Whether a write has failed, so that later ones are dropped.
  bool write_failed() const { return write_error_ != 0; }

  /// Sends what is queued, then close_notify and the end of the stream. Reading goes on.
  void end_output();

  /// The same without close_notify, to pass on an end that was itself unproven.
  void end_output_unproven();
  bool output_ended() const { return output_ended_; }

  /// Frees what a quiet stream can do without.
  void rest() {
    if (channel_) channel_->rest();
  }

  /// Closes at once and drops what is queued. The handler hears no more.
  void close();

  /// Closes with a reset, so that the peer cannot take the end for a clean one.
  void abort();

  bool is_open() const { return handler_ != nullptr; }
  int socket() const { return socket_.get(); }
  Loop& loop() const { return loop_; }

 private:
  /// Advances the handshake, with the input at hand or else a read, once it has its share of the loop.
  struct HandshakeStep final : Deferred {
    explicit HandshakeStep(Stream& owner) : stream(owner) {}
    void run_deferred() override;
    bool answers_hello() const override { return stream.awaits_hello_; }
    Stream& stream;
  };

  bool is_writable() const { return is_open() && !output_ended_ && !write_failed(); }
  void watch(Descriptor socket);
  void on_readable();
  void read_socket();
  void cramp_if_short_of_memory();
  void watch_socket_memory();
  void check_socket_memory();
  void on_writable();
  void on_connected();
  void on_end_of_file();
  void run_deferred() override;
  std::optional<tls::PathState> path_state() override;

  void process_wire();
  void advance_handshake();
  void open_records();
  void deliver_input();
  void send_queued();
  void fail_writes(int error);
  void fail(const Failure& failure);
  tls::Outlet outlet() { return {output_, *this, loop_.now()}; }

  Loop& loop_;
  Handler* handler_;
  tls::Handshake* handshake_ = nullptr;
  HandshakeStep handshake_step_{*this};
  std::unique_ptr<tls::Channel> channel_;
  std::unique_ptr<Failure> early_failure_;       // Of `connect`, until the loop reports it.
  std::unique_ptr<SocketMemory> socket_memory_;  // Null until it has mattered.
  Buffer input_;
  Buffer sealed_input_;
  Buffer output_;
  Instant last_send_;
  Instant last_activity_ = loop_.now();
  Descriptor socket_;
  int write_error_ = 0;
  uint32_t unwatched_bytes_ = 0;  // Sent since its memory in the kernel was last looked at.
  Watcher reader_;
  Watcher writer_;
  bool connecting_ : 1 = false;
  bool awaits_hello_ : 1 = false;
  bool relayed_ : 1 = false;
  bool outgoing_ : 1 = false;
  bool cramped_ : 1 = false;
  bool unsent_limited_ : 1 = false;
  bool input_due_ : 1 = false;
  bool input_ended_ : 1 = false;
  bool input_end_unproven_ : 1 = false;
  bool close_notify_waived_ : 1 = false;
  bool gathering_ : 1 = false;
  bool output_waits_ : 1 = false;
  bool output_ended_ : 1 = false;
  bool shutdown_due_ : 1 = false;
  bool write_error_due_ : 1 = false;
};

}  // namespace twostep::net
