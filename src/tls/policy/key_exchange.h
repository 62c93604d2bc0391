#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace twostep::tls {

/// The values are the code points of RFC 8446 §4.2.7.
enum class KeyExchange : uint16_t {
  kP256 = 23,
  kP384 = 24,
  kP521 = 25,
  kX25519 = 29,
  kX25519MlKem768 = 0x11EC,
};

/// "X25519", "P-256" and so on.
std::string_view name(KeyExchange exchange);

/// Takes those names and OpenSSL's, in any case. One that the linked BoringSSL lacks is an error.
Result<KeyExchange> parse_key_exchange(std::string_view text);

/// One entry in OpenSSL's list of groups.
struct GroupTerm {
  enum class Kind : uint8_t {
    kName,      // For `parse_key_exchange`.
    kDefaults,  // nginx's "auto" or OpenSSL's "DEFAULT".
    kIgnored,   // A real group that twostep lacks, or an unavailable one that "?" marks as optional.
  };

  Kind kind;
  std::string_view name;  // Without its marks.
};

GroupTerm parse_group_term(std::string_view text);

/// All that the linked BoringSSL has, best first.
std::vector<KeyExchange> available_key_exchanges();

/// X25519MLKEM768 where available, X25519, P-256 and P-384.
std::vector<KeyExchange> default_key_exchanges();

/// Their names, with `separator` between them.
std::string join_names(std::span<const KeyExchange> exchanges, std::string_view separator);

}  // namespace twostep::tls
