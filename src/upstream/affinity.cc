#include "upstream/affinity.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/siphash.h>

#include "base/bytes.h"

namespace twostep::upstream {
namespace {

static_assert(std::endian::native == std::endian::little, "a fleet must agree on the bytes that are hashed");

uint64_t keyed_hash(const std::array<uint64_t, 2>& key, Bytes bytes) {
  return SIPHASH_24(key.data(), bytes.data(), bytes.size());
}

}  // namespace

ClientKey ClientKey::of(std::string_view text) { return {.hash = keyed_hash({}, as_bytes(text))}; }
ClientKey ClientKey::of(const IpAddress& address) { return {.hash = keyed_hash({}, address.bytes)}; }

Lots::Lots(const config::Affinity& affinity, const SocketAddress& server) {
  const std::string identity = affinity.secret + '\0' + to_string(server);
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(as_bytes(identity).data(), identity.size(), digest.data());
  std::memcpy(key_.data(), digest.data(), sizeof key_);
}

uint64_t Lots::draw(const ClientKey& client) const {
  return keyed_hash(key_, std::bit_cast<std::array<uint8_t, 8>>(client.hash));
}

double Lots::draw_weighted(const ClientKey& client, uint32_t weight) const {
  const double uniform = (static_cast<double>(draw(client) >> 12) + 0.5) * 0x1p-52;  // Neither 0 nor 1.
  return weight / -std::log(uniform);
}

std::optional<size_t> named_server(const config::Affinity& affinity, std::span<const Lots> servers,
                                   const ClientKey& cookie) {
  std::optional<size_t> named;
  uint64_t best = 0;
  for (size_t i = 0; i < servers.size(); ++i) {
    const uint64_t lot = servers[i].draw(cookie);
    if (affinity.secret.empty() ? lot < best : lot != cookie.proof) continue;
    named = i;
    best = lot;
  }
  return named;
}

std::optional<ClientKey> make_cookie_key(const config::Affinity& affinity, std::span<const Lots> servers,
                                         const Lots& server) {
  if (std::ranges::count(servers, server) == 0) return std::nullopt;
  std::array<uint64_t, 2> random{};
  RAND_bytes(reinterpret_cast<uint8_t*>(random.data()), sizeof random);
  ClientKey key{.hash = random[0], .proof = random[1], .from_cookie = true};
  if (!affinity.secret.empty()) {
    key.proof = server.draw(key);
    return key;
  }
  // Without a secret, anything computed from the address could be checked against a guess. So the key is a
  // random one among those that the server wins, which takes as many tries as there are servers, on average.
  for (;; ++key.hash) {
    const uint64_t own = server.draw(key);
    if (std::ranges::none_of(servers, [&](const Lots& other) { return other.draw(key) > own; })) return key;
  }
}

}  // namespace twostep::upstream
