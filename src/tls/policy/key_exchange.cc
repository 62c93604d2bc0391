#include "tls/policy/key_exchange.h"

#include <algorithm>
#include <string>

#include <openssl/ssl.h>

#include "base/text.h"

namespace twostep::tls {
namespace {

struct Entry {
  KeyExchange exchange;
  std::string_view names[3];  // BoringSSL's, then OpenSSL's.
};

constexpr Entry kEntries[] = {
    {KeyExchange::kX25519MlKem768, {"X25519MLKEM768"}},
    {KeyExchange::kX25519, {"X25519"}},
    {KeyExchange::kP256, {"P-256", "prime256v1", "secp256r1"}},
    {KeyExchange::kP384, {"P-384", "secp384r1"}},
    {KeyExchange::kP521, {"P-521", "secp521r1"}},
};

/// In lower case: OpenSSL's other groups for TLS, and the drafts that came before ML-KEM.
constexpr std::string_view kOtherGroups[] = {"x448",
                                             "ffdhe2048",
                                             "ffdhe3072",
                                             "ffdhe4096",
                                             "ffdhe6144",
                                             "ffdhe8192",
                                             "secp224r1",
                                             "p-224",
                                             "secp256k1",
                                             "sect283k1",
                                             "sect283r1",
                                             "sect409k1",
                                             "sect409r1",
                                             "sect571k1",
                                             "sect571r1",
                                             "brainpoolp256r1",
                                             "brainpoolp384r1",
                                             "brainpoolp512r1",
                                             "brainpoolp256r1tls13",
                                             "brainpoolp384r1tls13",
                                             "brainpoolp512r1tls13",
                                             "mlkem512",
                                             "mlkem768",
                                             "mlkem1024",
                                             "secp256r1mlkem768",
                                             "secp384r1mlkem1024",
                                             "x25519kyber768draft00",
                                             "x25519_kyber768"};

bool is_available(KeyExchange exchange) {
  return SSL_get_curve_name(static_cast<uint16_t>(exchange)) != nullptr;
}

}  // namespace

std::string_view name(KeyExchange exchange) {
  return std::ranges::find(kEntries, exchange, &Entry::exchange)->names[0];
}

Result<KeyExchange> parse_key_exchange(std::string_view text) {
  const auto is_text = [&](std::string_view name) {
    return !name.empty() && equals_ignoring_case(name, text);
  };
  for (const Entry& entry : kEntries) {
    if (std::ranges::none_of(entry.names, is_text)) continue;
    if (is_available(entry.exchange)) return entry.exchange;
    return fail("this BoringSSL lacks {}; leave it out, or build against a current one with BORINGSSL_ROOT",
                entry.names[0]);
  }
  return fail("unknown key exchange {}; choose from {}", quote(text),
              join_names(available_key_exchanges(), ", "));
}

GroupTerm parse_group_term(std::string_view text) {
  // "*" asks a client to send a key share, and means nothing to a server.
  const std::string_view marks = text.substr(0, text.find_first_not_of("?*"));
  const std::string_view group = text.substr(marks.size());
  const std::string word = to_lower(group);
  if (word == "auto" || word == "default") return {GroupTerm::Kind::kDefaults, group};
  const bool is_optional = marks.find('?') != std::string_view::npos;
  if (std::ranges::count(kOtherGroups, word) > 0 || (is_optional && !parse_key_exchange(group))) {
    return {GroupTerm::Kind::kIgnored, group};
  }
  return {GroupTerm::Kind::kName, group};
}

std::vector<KeyExchange> available_key_exchanges() {
  std::vector<KeyExchange> exchanges;
  for (const Entry& entry : kEntries) {
    if (is_available(entry.exchange)) exchanges.push_back(entry.exchange);
  }
  return exchanges;
}

std::vector<KeyExchange> default_key_exchanges() {
  std::vector<KeyExchange> exchanges = available_key_exchanges();
  std::erase(exchanges, KeyExchange::kP521);  // Slow, and no client needs it.
  return exchanges;
}

std::string join_names(std::span<const KeyExchange> exchanges, std::string_view separator) {
  std::string names;
  for (const KeyExchange exchange : exchanges)
    names.append(names.empty() ? "" : separator).append(name(exchange));
  return names;
}

}  // namespace twostep::tls
