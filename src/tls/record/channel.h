#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "tls/record/content.h"
#include "tls/record/outlet.h"
#include "tls/record/sizer.h"

namespace twostep::tls {

class CipherTraffic;

/// The most records that are sealed in one call.
inline constexpr size_t kMaxRecordRun = 16;

enum class ReadStatus : uint8_t {
  kOpen,
  kPeerClosed,  // close_notify arrived. Writing may go on.
  kFailed,      // Any alert is queued. Nothing more may be read or written.
};

/// The data phase of one TLS connection: bytes in, bytes out, no socket.
///
/// This class cuts the stream into records, counts them and decides when a key is spent. An engine
/// derives from it to protect the records.
class Channel {
 public:
  /// What both engines need to know of a connection. The references must outlive the channel.
  struct Setup {
    const Sizing& sizing;
    CipherTraffic* traffic;    // Null if the connection is not counted.
    uint64_t records_per_key;  // Including the KeyUpdate or alert that retires the key.
    uint8_t record_overhead;   // The most that protection adds to a record, header included.
  };

  virtual ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  /// Consumes the whole records in `wire` and appends their authenticated data to `plaintext`.
  /// It queues nothing but a final alert, so a peer that never reads cannot fill the outlet.
  ReadStatus read(Buffer& wire, Buffer& plaintext, const Outlet& outlet);

  /// Seals the full records that `plaintext` makes, and holds the rest until the next `write` or `flush`,
  /// so that small writes share a record. False if the channel can send no more.
  [[nodiscard]] bool write(Bytes plaintext, const Outlet& outlet);

  /// Seals what `write` held back. False if the channel has failed.
  [[nodiscard]] bool flush(const Outlet& outlet);

  /// Flushes and sends close_notify. Reading may go on.
  void close(const Outlet& outlet);

  /// How many more bytes fit the record that is being filled, so that a caller's frames can end with it.
  /// Never 0. Saying that at most `wanted` bytes are to come spares small writes a probe.
  size_t record_room(const Outlet& outlet, size_t wanted = kMaxRecordPlaintext);

  /// Frees what the next record can cheaply rebuild, for a connection that has gone quiet.
  virtual void rest() {}

  /// Why the channel failed, in a few words.
  std::string_view failure() const { return failed() ? failure_ : ""; }

 protected:
  explicit Channel(const Setup& setup);

  /// Ends the channel in both directions. `why` is a string with static storage.
  ReadStatus fail(const char* why);

  bool sent_close_notify() const { return closed_; }
  CipherTraffic* traffic() const { return traffic_; }

 private:
  /// The work of `read` on a channel that is still open. Any alert goes to `out`.
  virtual ReadStatus open_records(Buffer& wire, Buffer& plaintext, Buffer& out) = 0;

  /// Appends a record of application data to `out` for each of `run`, after any KeyUpdate that the peer
  /// asked for.
  virtual bool seal_records(std::span<const Content> run, Buffer& out) = 0;

  /// The number of records sent under the current key.
  virtual uint64_t write_sequence() const = 0;

  /// Moves to the next write key. TLS 1.2 has none: the result is false, and a fatal alert is queued
  /// rather than close_notify, because the stream is not complete.
  virtual bool renew_write_key(Buffer& out) = 0;

  virtual void send_close_notify(Buffer& out) = 0;

  bool failed() const { return failure_ != nullptr; }
  /// Leaves in `plaintext` the end that does not fill a record.
  bool send_full_records(Bytes& plaintext, const Outlet& outlet);
  /// Seals what is held, and `more` behind it, as one record.
  bool send_held(Bytes more, Buffer& out);
  bool send_records(std::span<const Content> run, Buffer& out);
  bool retire_key(Buffer& out);

  RecordSizer sizer_;
  Buffer held_;
  CipherTraffic* traffic_;
  const char* failure_ = nullptr;
  uint64_t records_per_key_;
  bool closed_ = false;
  bool peer_closed_ = false;
};

}  // namespace twostep::tls
