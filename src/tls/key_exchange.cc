#include "tls/key_exchange.h"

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
