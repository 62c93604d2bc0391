#include "quic/issuer.h"

#include <bit>
#include <cstdlib>

#include <openssl/hmac.h>
#include <openssl/mem.h>
#include <openssl/rand.h>

namespace twostep::quic {
namespace {

constexpr size_t kNumberSize = 4;

// A Retry token is this mark, a tag, and the original ID.
constexpr uint8_t kRetryMark[] = {'t', '1'};
constexpr size_t kTokenPrefixSize = sizeof kRetryMark + 16;
constexpr Duration kTokenPeriod = std::chrono::seconds(10);

}  // namespace

Issuer::Issuer(uint32_t number) : number_(number) { RAND_bytes(secret_.data(), secret_.size()); }

Issuer::~Issuer() { OPENSSL_cleanse(secret_.data(), secret_.size()); }

std::optional<uint32_t> Issuer::number_in(Bytes id) {
  if (id.size() != ConnectionId::kIssuedSize) return std::nullopt;
  uint32_t number = 0;
  for (const uint8_t byte : id.first<kNumberSize>()) number = number << 8 | byte;
  return number;
}

ConnectionId Issuer::new_id() const {
  std::array<uint8_t, ConnectionId::kIssuedSize> bytes;
  for (size_t i = 0; i < kNumberSize; ++i) bytes[i] = static_cast<uint8_t>(number_ >> (24 - 8 * i));
  RAND_bytes(&bytes[kNumberSize], bytes.size() - kNumberSize);
  return ConnectionId(bytes);
}

ResetToken Issuer::reset_token(const ConnectionId& id) const {
  return authenticate({as_bytes("reset"), id.bytes()});
}

std::vector<uint8_t> Issuer::retry_token(const Retry& retry, const ConnectionId& original,
                                         Instant now) const {
  const auto period = std::bit_cast<std::array<uint8_t, 8>>(int64_t{now.time_since_epoch() / kTokenPeriod});
  const auto port = std::bit_cast<std::array<uint8_t, 2>>(retry.client.port);
  const Tag tag = authenticate(
      {as_bytes("retry"), period, retry.client.ip.bytes, port, retry.id.bytes(), original.bytes()});
  std::vector<uint8_t> token;
  for (const Bytes part : {Bytes(kRetryMark), Bytes(tag), original.bytes()}) {
    token.insert(token.end(), part.begin(), part.end());
  }
  return token;
}

bool Issuer::is_retry_token(Bytes token) {
  return token.size() >= kTokenPrefixSize && token.size() <= kTokenPrefixSize + ConnectionId::kLongest &&
         std::ranges::equal(token.first(sizeof kRetryMark), kRetryMark);
}

std::optional<ConnectionId> Issuer::redeem(Bytes token, const Retry& retry, Instant now) const {
  if (!is_retry_token(token)) return std::nullopt;
  const ConnectionId original(token.subspan(kTokenPrefixSize));
  for (const Instant issued : {now, now - kTokenPeriod}) {
    if (CRYPTO_memcmp(retry_token(retry, original, issued).data(), token.data(), token.size()) == 0)
      return original;
  }
  return std::nullopt;
}

Issuer::Tag Issuer::authenticate(std::initializer_list<Bytes> parts) const {
  bssl::ScopedHMAC_CTX hmac;
  if (!HMAC_Init_ex(hmac.get(), secret_.data(), secret_.size(), EVP_sha256(), nullptr)) std::abort();
  for (const Bytes part : parts) {
    const auto size = static_cast<uint8_t>(part.size());
    HMAC_Update(hmac.get(), &size, 1);
    HMAC_Update(hmac.get(), part.data(), part.size());
  }
  std::array<uint8_t, 32> digest;
  if (!HMAC_Final(hmac.get(), digest.data(), nullptr)) std::abort();
  Tag tag;
  std::copy_n(digest.begin(), tag.size(), tag.begin());
  return tag;
}

}  // namespace twostep::quic
