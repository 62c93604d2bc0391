#pragma once

#include <ngtcp2/ngtcp2.h>

#include <optional>

#include "quic/metrics.h"
#include "quic/packet_batch.h"
#include "tls/quic/handshake.h"
#include "tls/quic/packet_keys.h"

namespace twostep::quic {

/// The keys of one level and direction, as ngtcp2 holds them.
struct PacketKeys {
  PacketKeys(const tls::PacketCipher& cipher, Bytes secret);
  ~PacketKeys();
  PacketKeys(const PacketKeys&) = delete;
  PacketKeys& operator=(const PacketKeys&) = delete;

  /// Leaves the keys to ngtcp2 if `error`, the result of installing them, is none. Says whether it was.
  bool release_unless(int error);

  ngtcp2_crypto_aead_ctx packet;
  ngtcp2_crypto_cipher_ctx header;
  tls::PacketIv iv;
};

/// One connection's packet protection (RFC 9001 §5 and §6): what ngtcp2 asks of a crypto library, done by
/// `crypto/`.
class Protection {
 public:
  /// For packets that are protected at once, and not counted.
  static constexpr ngtcp2_crypto_ctx kPlain{.aead = {.max_overhead = crypto::kTagSize},
                                            .max_encryption = UINT64_MAX,
                                            .max_decryption_failure = UINT64_MAX};

  static void fill(ngtcp2_callbacks& callbacks);

  // Two of those, for packets outside any connection.
  static int encrypt(uint8_t* out, const ngtcp2_crypto_aead*, const ngtcp2_crypto_aead_ctx*,
                     const uint8_t* plaintext, size_t size, const uint8_t* nonce, size_t,
                     const uint8_t* header, size_t header_size);
  static int mask(uint8_t* out, const ngtcp2_crypto_cipher*, const ngtcp2_crypto_cipher_ctx*,
                  const uint8_t* sample);

  /// All four must outlive it, and it must outlive ngtcp2's connection.
  Protection(const tls::RecordOptions& options, PacketBatch& batch, tls::TrafficMetrics& traffic,
             Metrics& metrics)
      : options_(options), batch_(batch), all_traffic_(traffic), metrics_(metrics) {}
  ~Protection();
  Protection(const Protection&) = delete;
  Protection& operator=(const Protection&) = delete;

  [[nodiscard]] bool install_initial_keys(ngtcp2_conn* connection, Bytes id) const;

  /// Comes before `install_keys`.
  void choose(ngtcp2_conn* connection, crypto::Cipher cipher, tls::Family leaning);
  [[nodiscard]] bool install_keys(ngtcp2_conn* connection, tls::QuicHandshake::Level level,
                                  tls::Direction direction, Bytes secret) const;

  void count_established();
  void count_failure() const { traffic_->failures.add(); }

  /// Begins a key update if the sending key has done its share, and one may begin. ngtcp2 itself closes the
  /// connection at the cipher's limit.
  void update_keys_if_due(ngtcp2_conn* connection, ngtcp2_tstamp now);

 private:
  struct Callbacks;

  void note_sealing(const crypto::AeadKey& key);

  const tls::RecordOptions& options_;
  PacketBatch& batch_;
  tls::TrafficMetrics& all_traffic_;
  Metrics& metrics_;
  std::optional<tls::PacketCipher> cipher_;
  tls::CipherTraffic* traffic_ = nullptr;  // Of that cipher.
  const crypto::AeadKey* sealing_key_ = nullptr;
  uint64_t sealed_ = 0;  // With that key.
  bool established_ = false;
};

}  // namespace twostep::quic
