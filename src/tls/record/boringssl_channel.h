#pragma once

#include <utility>

#include <openssl/ssl.h>

#include "tls/record/channel.h"

namespace twostep::tls {

/// The record layer of the `SSL` that made the handshake, for either side and any suite.
class BoringSslChannel final : public Channel {
 public:
  BoringSslChannel(const Setup& setup, bssl::UniquePtr<SSL> ssl) : Channel(setup), ssl_(std::move(ssl)) {}

 private:
  ReadStatus open_records(Buffer& wire, Buffer& plaintext, Buffer& out) override;
  bool seal_records(std::span<const Content> run, Buffer& out) override;
  uint64_t write_sequence() const override { return SSL_get_write_sequence(ssl_.get()); }
  bool renew_write_key(Buffer& out) override;
  void send_close_notify(Buffer& out) override;

  /// Fails the channel for the reason in BoringSSL's error queue, and empties the queue.
  ReadStatus fail_from_queue();

  bssl::UniquePtr<SSL> ssl_;
};

}  // namespace twostep::tls
