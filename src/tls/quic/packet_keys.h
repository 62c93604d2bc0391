#pragma once

#include <array>
#include <memory>

#include "base/bytes.h"
#include "crypto/aead.h"
#include "crypto/header_key.h"
#include "tls/record/options.h"

// The keys of QUIC version 1 (RFC 9001 §5).
namespace twostep::tls {

inline constexpr uint32_t kQuicVersion = 1;

using PacketIv = std::array<uint8_t, crypto::kNonceSize>;

/// Derives keys from secrets, for one cipher on one kernel.
class PacketCipher {
 public:
  PacketCipher(crypto::Cipher cipher, const RecordOptions& options)
      : cipher_(cipher), kernel_(&options.packet_kernel(cipher)) {}

  /// §5.2: the one for Initial and Retry packets.
  static PacketCipher initial(const RecordOptions& options) { return {crypto::Cipher::kAes128Gcm, options}; }

  crypto::Cipher cipher() const { return cipher_; }
  const crypto::Kernel& kernel() const { return *kernel_; }

  std::unique_ptr<crypto::AeadKey> packet_key(Bytes secret) const;
  std::unique_ptr<crypto::HeaderKey> header_key(Bytes secret) const;

  /// §6.6: how many packets one key may seal, and how many forgeries a connection may meet.
  uint64_t confidentiality_limit() const { return uint64_t{1} << (is_chacha() ? 62 : 23); }
  uint64_t integrity_limit() const { return uint64_t{1} << (is_chacha() ? 36 : 52); }

 private:
  bool is_chacha() const { return cipher_ == crypto::Cipher::kChaCha20Poly1305; }

  template <typename Key>
  std::unique_ptr<Key> derive(Bytes secret, std::string_view label) const;

  crypto::Cipher cipher_;
  const crypto::Kernel* kernel_;
};

PacketIv packet_iv(Bytes secret);

/// §6.1: writes the secret of the next key phase to `next`, which is as long as `secret`.
void next_packet_secret(Bytes secret, MutableBytes next);

/// §5.2. Anyone who sees the packet can compute them.
struct InitialSecrets {
  /// `id` is the Destination Connection ID of the client's first Initial.
  explicit InitialSecrets(Bytes id);

  std::array<uint8_t, 32> client{};
  std::array<uint8_t, 32> server{};
};

}  // namespace twostep::tls
