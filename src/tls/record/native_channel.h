#pragma once

#include <cstdint>

#include "tls/record/channel.h"
#include "tls/record/traffic_key.h"

namespace twostep::tls {

/// The server's record layer for the AEAD suites of TLS 1.2 and 1.3, on our own kernels.
class NativeChannel final : public Channel {
 public:
  NativeChannel(const Setup& setup, const KeyMaterial& read, const KeyMaterial& write)
      : Channel(setup), read_key_(read), write_key_(write) {}

  void rest() override {
    read_key_.rest();
    write_key_.rest();
  }

 private:
  ReadStatus open_records(Buffer& wire, Buffer& plaintext, Buffer& out) override;
  bool seal_records(std::span<const Content> run, Buffer& out) override;
  uint64_t write_sequence() const override { return write_key_.sequence(); }
  bool renew_write_key(Buffer& out) override;
  void send_close_notify(Buffer& out) override;

  ReadStatus check_header(Bytes header, Buffer& out);
  ReadStatus open_record(Bytes record, MutableBytes room, Buffer& plaintext, Buffer& out);
  ReadStatus on_data(Bytes data, Buffer& out);
  ReadStatus on_alert(Bytes alert, Buffer& out);
  ReadStatus on_key_update(Bytes fragment, Buffer& out);
  ReadStatus refuse_renegotiation(Buffer& out);

  /// Fails the channel with a fatal alert.
  ReadStatus reject(uint8_t alert, const char* why, Buffer& out);
  void send_alert(uint8_t level, uint8_t description, Buffer& out);

  // Records that cost us work and brought no data, since the last that did.
  uint8_t empty_records_ = 0;
  uint8_t warnings_ = 0;
  uint8_t key_updates_ = 0;

  uint8_t key_update_bytes_ = 0;  // How much of a KeyUpdate that spans records has arrived.
  bool key_update_owed_ = false;
  TrafficKey read_key_;
  TrafficKey write_key_;
};

}  // namespace twostep::tls
