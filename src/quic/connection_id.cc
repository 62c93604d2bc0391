#include "quic/connection_id.h"

#include <openssl/rand.h>
#include <openssl/siphash.h>

namespace twostep::quic {

ConnectionIdHash::ConnectionIdHash() { RAND_bytes(reinterpret_cast<uint8_t*>(key_.data()), sizeof key_); }

size_t ConnectionIdHash::operator()(const ConnectionId& id) const {
  return SIPHASH_24(key_.data(), id.bytes().data(), id.bytes().size());
}

}  // namespace twostep::quic
