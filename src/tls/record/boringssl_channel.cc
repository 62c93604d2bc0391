#include "tls/record/boringssl_channel.h"

#include <openssl/err.h>

#include "tls/record/buffer_bio.h"
#include "tls/record/traffic_metrics.h"

namespace twostep::tls {

ReadStatus BoringSslChannel::open_records(Buffer& wire, Buffer& plaintext, Buffer& out) {
  use_buffers(ssl_.get(), wire, out);
  while (true) {
    // BoringSSL may hold the start of a record. With room for a full one, each call yields exactly one.
    const MutableBytes room = plaintext.reserve(wire.size() + kMaxRecordPlaintext);
    const RecordTimer timer(traffic(), Direction::kIn);
    const int size = SSL_read(ssl_.get(), room.data(), kMaxRecordPlaintext);
    if (size > 0) {
      timer.count(Content{room.first(size)});
      plaintext.commit(size);
      if (wire.empty() && !SSL_has_pending(ssl_.get())) return ReadStatus::kOpen;
      continue;
    }
    plaintext.commit(0);
    switch (SSL_get_error(ssl_.get(), size)) {
      case SSL_ERROR_WANT_READ: return ReadStatus::kOpen;
      case SSL_ERROR_ZERO_RETURN: return ReadStatus::kPeerClosed;
      default: return fail_from_queue();
    }
  }
}

bool BoringSslChannel::seal_records(std::span<const Content> run, Buffer& out) {
  use_output(ssl_.get(), out);
  for (const Content& content : run) {
    Buffer joined;
    joined.append(content.prefix);
    if (!joined.empty()) joined.append(content.body);
    const Bytes data = joined.empty() ? content.body : joined.bytes();
    if (SSL_write(ssl_.get(), data.data(), static_cast<int>(data.size())) <= 0) {
      fail_from_queue();
      return false;
    }
  }
  return true;
}

// BoringSSL answers a peer's KeyUpdate but never starts one.
bool BoringSslChannel::renew_write_key(Buffer& out) {
  use_output(ssl_.get(), out);
  if (SSL_version(ssl_.get()) == TLS1_3_VERSION && SSL_key_update(ssl_.get(), SSL_KEY_UPDATE_NOT_REQUESTED)) {
    return true;
  }
  SSL_send_fatal_alert(ssl_.get(), SSL_AD_INTERNAL_ERROR);
  ERR_clear_error();
  return false;
}

// The first call only sends close_notify; SSL_read still works after it.
void BoringSslChannel::send_close_notify(Buffer& out) {
  use_output(ssl_.get(), out);
  if (SSL_shutdown(ssl_.get()) < 0) fail_from_queue();
}

ReadStatus BoringSslChannel::fail_from_queue() {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return fail(reason != nullptr ? reason : "TLS error");
}

}  // namespace twostep::tls
