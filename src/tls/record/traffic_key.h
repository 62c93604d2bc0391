#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "base/buffer.h"
#include "crypto/aead.h"
#include "tls/record/channel.h"

namespace twostep::tls {

/// RFC 8446 §5.1.
enum class ContentType : uint8_t { kAlert = 21, kHandshake = 22, kApplicationData = 23 };

inline constexpr size_t kRecordHeaderSize = 5;
inline constexpr uint16_t kRecordVersion = 0x0303;

/// What one direction's protection starts from.
struct KeyMaterial {
  crypto::Cipher cipher;
  const crypto::Kernel& kernel;
  uint64_t sequence = 0;
  Bytes secret;  // TLS 1.3: the traffic secret.
  Bytes key;     // TLS 1.2: this direction's parts of the key block.
  Bytes iv;
};

/// Protects the records of one direction. It alone holds the sequence number and makes nonces, and every
/// record moves the sequence on, so no nonce can be used twice. Wiped on destruction.
class TrafficKey {
 public:
  /// An authenticated record. In TLS 1.3 the type is 0 if the record was nothing but padding.
  struct Opened {
    ContentType type;
    Bytes content;
  };

  explicit TrafficKey(const KeyMaterial& material);
  ~TrafficKey();

  bool is_tls13() const { return secret_size_ != 0; }
  uint64_t sequence() const { return sequence_; }

  /// What protection adds to unpadded content, header included.
  size_t overhead() const {
    return kRecordHeaderSize + explicit_nonce_size() + (is_tls13() ? 1 : 0) + crypto::kTagSize;
  }

  /// Appends the record for `content` to `out`.
  void seal(ContentType type, Bytes content, Buffer& out) { seal_one(type, {content}, out); }

  /// Appends a record for each of `run`, `kMaxRecordRun` at most. Some kernels seal small records faster
  /// together.
  void seal(ContentType type, std::span<const Content> run, Buffer& out);

  /// Decrypts one whole record, header included, to the start of `room`, which is at least as large.
  /// Nothing if it is not authentic, and then `room` holds no plaintext.
  std::optional<Opened> open(Bytes record, MutableBytes room);

  /// RFC 8446 §7.2: moves to the next traffic secret, and forgets this one.
  void update();

  /// Frees the key schedule, which is most of an idle connection's memory. The next record rebuilds it.
  void rest() { expanded_.reset(); }

 private:
  using NonceBytes = std::array<uint8_t, crypto::kNonceSize>;

  /// What a record's `SealRequest` points to, other than the record and its content.
  struct Framing {
    NonceBytes nonce;
    std::array<uint8_t, 13> additional_data;
  };

  void seal_one(ContentType type, const Content& content, Buffer& out);

  /// Spends a sequence number on `record`, and writes all of it but ciphertext and tag.
  crypto::SealRequest frame(ContentType type, const Content& content, MutableBytes record, Framing& framing);

  /// RFC 5288 §3: in TLS 1.2, GCM records carry the end of their nonce.
  size_t explicit_nonce_size() const {
    return !is_tls13() && cipher_ != crypto::Cipher::kChaCha20Poly1305 ? sizeof sequence_ : 0;
  }

  MutableBytes secret() { return MutableBytes(secret_).first(secret_size_); }
  NonceBytes nonce() const;
  MutableBytes key() { return MutableBytes(key_).first(crypto::key_size(cipher_)); }
  const crypto::AeadKey& expanded();
  void derive_key();

  std::unique_ptr<crypto::AeadKey> expanded_;  // Null while at rest.
  std::array<uint8_t, 32> key_{};
  const crypto::Kernel& kernel_;
  uint64_t sequence_;
  std::array<uint8_t, 48> secret_{};
  NonceBytes iv_{};
  uint8_t secret_size_;
  crypto::Cipher cipher_;
};

}  // namespace twostep::tls
