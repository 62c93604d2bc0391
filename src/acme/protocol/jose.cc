#include "acme/protocol/jose.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <openssl/ec_key.h>
#include <openssl/ecdsa.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "acme/json.h"
#include "tls/base64.h"
#include "tls/cert/generation.h"
#include "tls/cert/material.h"

namespace twostep::acme {
namespace {

constexpr size_t kScalarSize = 32;

std::string public_jwk(const EC_KEY* key) {
  std::array<uint8_t, 1 + 2 * kScalarSize> point{};
  tls::must(EC_POINT_point2oct(EC_KEY_get0_group(key), EC_KEY_get0_public_key(key),
                               POINT_CONVERSION_UNCOMPRESSED, point.data(), point.size(), nullptr) != 0);
  return json::print({{"crv", "P-256"},
                      {"kty", "EC"},
                      {"x", base64url(Bytes(point).subspan(1, kScalarSize))},
                      {"y", base64url(Bytes(point).last(kScalarSize))}});
}

/// RFC 7518 §3.4: r and s side by side, not in DER.
std::string es256(const EC_KEY* key, std::string_view input) {
  const std::string digest = sha256(input);
  const bssl::UniquePtr<ECDSA_SIG> pair(ECDSA_do_sign(as_bytes(digest).data(), digest.size(), key));
  std::array<uint8_t, 2 * kScalarSize> signature{};
  tls::must(pair != nullptr &&
            BN_bn2bin_padded(signature.data(), kScalarSize, ECDSA_SIG_get0_r(pair.get())) &&
            BN_bn2bin_padded(&signature[kScalarSize], kScalarSize, ECDSA_SIG_get0_s(pair.get())));
  return std::string(as_text(signature));
}

std::string hs256(std::string_view key, std::string_view input) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> mac{};
  unsigned size = 0;
  tls::must(HMAC(EVP_sha256(), key.data(), key.size(), as_bytes(input).data(), input.size(), mac.data(),
                 &size) != nullptr);
  return std::string(as_text(mac));
}

template <typename Sign>
std::string flattened_jws(const json::Value& header, std::string_view payload, Sign sign) {
  const std::string encoded_header = base64url(json::print(header));
  const std::string encoded_payload = base64url(payload);
  return json::print({{"protected", encoded_header},
                      {"payload", encoded_payload},
                      {"signature", base64url(sign(encoded_header + '.' + encoded_payload))}});
}

}  // namespace

std::string base64url(Bytes bytes) {
  std::string text = tls::base64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

std::string sha256(std::string_view text) {
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(as_bytes(text).data(), text.size(), digest.data());
  return std::string(as_text(digest));
}

uint64_t short_digest(std::string_view text) {
  uint64_t number = 0;
  for (const char byte : sha256(text).substr(0, sizeof number))
    number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

tls::KeyPtr parse_p256_key(std::string_view pem) {
  tls::Material material;
  if (!material.add(pem, {"the key"}) || material.keys().empty()) return nullptr;
  const tls::KeyPtr& key = material.keys().front();
  return tls::tls_curve(key.get()) == SSL_CURVE_SECP256R1 ? bssl::UpRef(key) : nullptr;
}

std::string make_p256_key() { return tls::to_pem(tls::generate_key(tls::KeyType::kEcdsa).get()); }

AccountKey::AccountKey(tls::KeyPtr key)
    : key_(std::move(key)),
      jwk_(public_jwk(EVP_PKEY_get0_EC_KEY(key_.get()))),
      thumbprint_(base64url(sha256(jwk_))) {}

std::string AccountKey::sign(std::string_view url, std::string_view nonce, std::string_view account,
                             std::string_view payload) const {
  json::Value header = {{"alg", "ES256"}, {"nonce", nonce}, {"url", url}};
  if (account.empty()) {
    header["jwk"] = json::parse(jwk_);
  } else {
    header["kid"] = account;
  }
  return flattened_jws(header, payload, [&](std::string_view input) {
    return es256(EVP_PKEY_get0_EC_KEY(key_.get()), input);
  });
}

std::string AccountKey::bind(std::string_view url, std::string_view id, std::string_view mac_key) const {
  return flattened_jws({{"alg", "HS256"}, {"kid", id}, {"url", url}}, jwk_,
                       [&](std::string_view input) { return hs256(mac_key, input); });
}

}  // namespace twostep::acme
