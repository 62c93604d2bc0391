#include "tls/record/native_channel.h"

#include <openssl/ssl.h>

#include "tls/record/traffic_metrics.h"

namespace twostep::tls {
namespace {

// The longest runs without application data that a peer may send. They equal BoringSSL's, so that a
// peer fares the same under both engines.
constexpr uint8_t kMaxEmptyRecords = 32;
constexpr uint8_t kMaxWarnings = 4;
constexpr uint8_t kMaxKeyUpdates = 32;

constexpr size_t kMaxTls13Ciphertext = kMaxRecordPlaintext + 256;   // RFC 8446 §5.2.
constexpr size_t kMaxTls12Ciphertext = kMaxRecordPlaintext + 2048;  // RFC 5246 §6.2.3.

/// RFC 8446 §4.6.3: the type, a length of one, and whether the receiver must update its own key too.
constexpr uint8_t kKeyUpdate[] = {SSL3_MT_KEY_UPDATE, 0, 0, 1, SSL_KEY_UPDATE_NOT_REQUESTED};
constexpr size_t kKeyUpdateHeaderSize = 4;

size_t version_in(Bytes header) { return header[1] << 8 | header[2]; }
size_t length_in(Bytes header) { return header[3] << 8 | header[4]; }

}  // namespace

ReadStatus NativeChannel::open_records(Buffer& wire, Buffer& plaintext, Buffer& out) {
  while (wire.size() >= kRecordHeaderSize) {
    if (check_header(wire.bytes(), out) == ReadStatus::kFailed) return ReadStatus::kFailed;
    const size_t size = kRecordHeaderSize + length_in(wire.bytes());
    if (wire.size() < size) break;

    // Room for all that has arrived, so that only the first record can make the buffer grow.
    const MutableBytes room = plaintext.reserve(wire.size());
    const ReadStatus status = open_record(wire.bytes().first(size), room, plaintext, out);
    plaintext.commit(0);  // Gives the room back if the buffer is still empty.
    wire.consume(size);
    if (status != ReadStatus::kOpen) return status;
  }
  return ReadStatus::kOpen;
}

ReadStatus NativeChannel::check_header(Bytes header, Buffer& out) {
  const bool tls13 = read_key_.is_tls13();
  // RFC 8446 §5: after Finished even a ChangeCipherSpec is unexpected. §5.1: the version is ignored.
  if (tls13 && static_cast<ContentType>(header[0]) != ContentType::kApplicationData) {
    return reject(SSL_AD_UNEXPECTED_MESSAGE, "unprotected record after the handshake", out);
  }
  if (!tls13 && version_in(header) != kRecordVersion) {
    return reject(SSL_AD_PROTOCOL_VERSION, "record of another protocol version", out);
  }
  if (length_in(header) > (tls13 ? kMaxTls13Ciphertext : kMaxTls12Ciphertext)) {
    return reject(SSL_AD_RECORD_OVERFLOW, "record too long", out);
  }
  return ReadStatus::kOpen;
}

ReadStatus NativeChannel::open_record(Bytes record, MutableBytes room, Buffer& plaintext, Buffer& out) {
  // RFC 8446 §5.3: sequence numbers do not wrap.
  if (read_key_.sequence() == UINT64_MAX) return reject(SSL_AD_INTERNAL_ERROR, "too many records", out);

  const RecordTimer timer(traffic(), Direction::kIn);
  const std::optional<TrafficKey::Opened> opened = read_key_.open(record, room);
  if (!opened) return reject(SSL_AD_BAD_RECORD_MAC, "record failed authentication", out);
  // RFC 8446 §5.4: padding counts towards the limit.
  if (record.size() > kMaxRecordPlaintext + read_key_.overhead()) {
    return reject(SSL_AD_RECORD_OVERFLOW, "record too long", out);
  }
  // RFC 8446 §5.1: nothing may come between the parts of a handshake message.
  if (key_update_bytes_ != 0 && opened->type != ContentType::kHandshake) {
    return reject(SSL_AD_UNEXPECTED_MESSAGE, "record inside a KeyUpdate", out);
  }
  // RFC 8446 §5.4, RFC 5246 §6.2.1: only application data may be empty.
  if (opened->content.empty() && opened->type != ContentType::kApplicationData) {
    return reject(SSL_AD_UNEXPECTED_MESSAGE, "record without content", out);
  }
  switch (opened->type) {
    case ContentType::kApplicationData:
      if (!opened->content.empty()) timer.count(Content{opened->content});
      plaintext.commit(opened->content.size());
      return on_data(opened->content, out);
    case ContentType::kAlert: return on_alert(opened->content, out);
    case ContentType::kHandshake:
      return read_key_.is_tls13() ? on_key_update(opened->content, out) : refuse_renegotiation(out);
  }
  return reject(SSL_AD_UNEXPECTED_MESSAGE, "record of an unexpected type", out);
}

ReadStatus NativeChannel::on_data(Bytes data, Buffer& out) {
  if (!data.empty()) {
    empty_records_ = warnings_ = key_updates_ = 0;
  } else if (++empty_records_ > kMaxEmptyRecords) {
    return reject(SSL_AD_UNEXPECTED_MESSAGE, "too many empty records", out);
  }
  return ReadStatus::kOpen;
}

ReadStatus NativeChannel::on_alert(Bytes alert, Buffer& out) {
  // RFC 8446 §5.1: one alert per record. TLS 1.2 let them be split, which nothing does.
  if (alert.size() != 2) return reject(SSL_AD_DECODE_ERROR, "malformed alert", out);
  const uint8_t level = alert[0];
  const uint8_t description = alert[1];
  if (level != SSL3_AL_WARNING && level != SSL3_AL_FATAL) {
    return reject(SSL_AD_ILLEGAL_PARAMETER, "alert of an unknown level", out);
  }
  if (level == SSL3_AL_WARNING && description == SSL_AD_CLOSE_NOTIFY) return ReadStatus::kPeerClosed;

  // RFC 8446 §6: in TLS 1.3 every other alert but user_canceled is an error, whatever its level.
  if (level == SSL3_AL_FATAL || (read_key_.is_tls13() && description != SSL_AD_USER_CANCELLED)) {
    return fail("the peer sent a fatal alert");
  }
  if (++warnings_ > kMaxWarnings) return reject(SSL_AD_UNEXPECTED_MESSAGE, "too many warning alerts", out);
  return ReadStatus::kOpen;
}

// KeyUpdate is the only handshake message that a client may send unasked. Its header is fixed, so a
// count of the bytes matched takes the place of a reassembly buffer.
ReadStatus NativeChannel::on_key_update(Bytes fragment, Buffer& out) {
  for (; !fragment.empty() && key_update_bytes_ < kKeyUpdateHeaderSize; ++key_update_bytes_) {
    if (fragment.front() != kKeyUpdate[key_update_bytes_]) {
      return key_update_bytes_ == 0 ? reject(SSL_AD_UNEXPECTED_MESSAGE, "unexpected handshake message", out)
                                    : reject(SSL_AD_DECODE_ERROR, "malformed KeyUpdate", out);
    }
    fragment = fragment.subspan(1);
  }
  if (fragment.empty()) return ReadStatus::kOpen;

  const uint8_t request = fragment.front();
  if (request > SSL_KEY_UPDATE_REQUESTED) return reject(SSL_AD_ILLEGAL_PARAMETER, "malformed KeyUpdate", out);
  // RFC 8446 §5.1: a key change ends its record.
  if (fragment.size() > 1) return reject(SSL_AD_UNEXPECTED_MESSAGE, "data after a KeyUpdate", out);
  if (++key_updates_ > kMaxKeyUpdates) return reject(SSL_AD_UNEXPECTED_MESSAGE, "too many KeyUpdates", out);

  key_update_bytes_ = 0;
  read_key_.update();
  // RFC 8446 §4.6.3: the answer is due before our next data, and one serves any number of requests.
  key_update_owed_ |= request == SSL_KEY_UPDATE_REQUESTED;
  return ReadStatus::kOpen;
}

// RFC 5246 §7.2.2: no_renegotiation is always a warning, so it takes a second alert to end the connection.
ReadStatus NativeChannel::refuse_renegotiation(Buffer& out) {
  send_alert(SSL3_AL_WARNING, SSL_AD_NO_RENEGOTIATION, out);
  return reject(SSL_AD_HANDSHAKE_FAILURE, "the peer tried to renegotiate", out);
}

bool NativeChannel::seal_records(std::span<const Content> run, Buffer& out) {
  if (key_update_owed_) renew_write_key(out);
  write_key_.seal(ContentType::kApplicationData, run, out);
  return true;
}

bool NativeChannel::renew_write_key(Buffer& out) {
  if (!write_key_.is_tls13()) {
    send_alert(SSL3_AL_FATAL, SSL_AD_INTERNAL_ERROR, out);
    return false;
  }
  write_key_.seal(ContentType::kHandshake, kKeyUpdate, out);
  write_key_.update();
  key_update_owed_ = false;
  return true;
}

void NativeChannel::send_close_notify(Buffer& out) { send_alert(SSL3_AL_WARNING, SSL_AD_CLOSE_NOTIFY, out); }

ReadStatus NativeChannel::reject(uint8_t alert, const char* why, Buffer& out) {
  send_alert(SSL3_AL_FATAL, alert, out);
  return fail(why);
}

void NativeChannel::send_alert(uint8_t level, uint8_t description, Buffer& out) {
  if (sent_close_notify()) return;  // RFC 8446 §6.1: it promised that nothing would follow.
  const uint8_t alert[] = {level, description};
  write_key_.seal(ContentType::kAlert, alert, out);
}

}  // namespace twostep::tls
