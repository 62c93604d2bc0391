#include "tls/quic/packet_keys.h"

#include <cstdlib>

#include <openssl/digest.h>
#include <openssl/hkdf.h>
#include <openssl/mem.h>

#include "tls/key_schedule.h"

namespace twostep::tls {

template <typename Key>
std::unique_ptr<Key> PacketCipher::derive(Bytes secret, std::string_view label) const {
  std::array<uint8_t, 32> storage;
  const MutableBytes bytes = MutableBytes(storage).first(crypto::key_size(cipher_));
  expand_label(secret, label, bytes);
  auto key = std::make_unique<Key>(*kernel_, bytes);
  OPENSSL_cleanse(storage.data(), storage.size());
  return key;
}

std::unique_ptr<crypto::AeadKey> PacketCipher::packet_key(Bytes secret) const {
  return derive<crypto::AeadKey>(secret, "tls13 quic key");
}

std::unique_ptr<crypto::HeaderKey> PacketCipher::header_key(Bytes secret) const {
  return derive<crypto::HeaderKey>(secret, "tls13 quic hp");
}

PacketIv packet_iv(Bytes secret) {
  PacketIv iv;
  expand_label(secret, "tls13 quic iv", iv);
  return iv;
}

void next_packet_secret(Bytes secret, MutableBytes next) { expand_label(secret, "tls13 quic ku", next); }

InitialSecrets::InitialSecrets(Bytes id) {
  constexpr uint8_t kSalt[] = {0x38, 0x76, 0x2c, 0xf7, 0xf5, 0x59, 0x34, 0xb3, 0x4d, 0x17,
                               0x9a, 0xe6, 0xa4, 0xc8, 0x0c, 0xad, 0xcc, 0xbb, 0x7f, 0x0a};
  std::array<uint8_t, 32> secret;
  size_t size = 0;
  if (!HKDF_extract(secret.data(), &size, EVP_sha256(), id.data(), id.size(), kSalt, sizeof kSalt))
    std::abort();
  expand_label(secret, "tls13 client in", client);
  expand_label(secret, "tls13 server in", server);
}

}  // namespace twostep::tls
