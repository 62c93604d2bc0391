#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/base.h>

#include "tls/policy/suite.h"

namespace twostep::tls {

/// Code points of one of IANA's TLS registries.
using Codes = std::vector<uint16_t>;

inline bool lists(const Codes& codes, uint16_t code) { return std::ranges::find(codes, code) != codes.end(); }

/// All of a ClientHello that the policy and the fingerprint read, but for the server name. It has no GREASE
/// and nothing else that is random, so one client makes the same offer each time.
struct Offer {
  /// A list that is absent or malformed is empty.
  static Offer of(const SSL_CLIENT_HELLO& hello);

  // These are in the client's order.
  Codes versions;  // Without `supported_versions`, just the hello's own version, which is its newest.
  Codes suites;
  Codes groups;
  Codes signature_algorithms;
  std::string protocols;  // ALPN's names, each behind its length (RFC 7301 §3.1).

  Codes extensions;  // Sorted, because some clients shuffle them.

  bool has_extension(uint16_t type) const { return std::ranges::binary_search(extensions, type); }
  bool is_quic() const;
  bool names_server() const;
  bool supports(Version version) const;
  std::vector<std::string_view> protocol_names() const;

  /// How many bytes the lists take.
  size_t size() const;

  auto operator<=>(const Offer&) const = default;
};

/// The name of a suite that twostep has, and otherwise its code with any family, as in "0x009E(aes)".
std::string suite_name(uint16_t id);

/// One line for a log, of a bounded length. The protocols in it are the client's text.
std::string describe(const Offer& offer);

}  // namespace twostep::tls
