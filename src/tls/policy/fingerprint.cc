#include "tls/policy/fingerprint.h"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/core.h>
#include <openssl/bytestring.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include "base/text.h"
#include "tls/policy/client_hello.h"

namespace twostep::tls {
namespace {

using Codes = std::vector<uint16_t>;

constexpr std::string_view kHexDigits = "0123456789abcdef";
constexpr size_t kHashDigits = 12;

/// RFC 8701.
bool is_grease(uint16_t code) { return (code & 0x0f0f) == 0x0a0a && code >> 8 == (code & 0xff); }

Codes without_grease(const CodeList& list) {
  Codes codes;
  codes.reserve(list.size());
  for (size_t i = 0; i < list.size(); ++i) {
    if (!is_grease(list[i])) codes.push_back(list[i]);
  }
  return codes;
}

void append_hex_list(std::string& text, const Codes& codes) {
  for (size_t i = 0; i < codes.size(); ++i) {
    if (i != 0) text += ',';
    for (const int shift : {12, 8, 4, 0}) text += kHexDigits[codes[i] >> shift & 15];
  }
}

/// Of `codes` in sorted order, and then of `tail` as it is.
std::string hash_of_codes(Codes codes, const Codes& tail = {}) {
  std::string hash(kHashDigits, '0');
  if (codes.empty()) return hash;
  std::ranges::sort(codes);
  std::string text;
  text.reserve(5 * (codes.size() + tail.size()));
  append_hex_list(text, codes);
  if (!tail.empty()) append_hex_list(text += '_', tail);
  std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
  SHA256(as_bytes(text).data(), text.size(), digest.data());
  for (size_t i = 0; i < kHashDigits; ++i)
    hash[i] = kHexDigits[i % 2 == 0 ? digest[i / 2] >> 4 : digest[i / 2] & 15];
  return hash;
}

std::string_view version_code(uint16_t version) {
  constexpr std::array<std::string_view, 5> kFromSsl3 = {"s3", "10", "11", "12", "13"};
  if (version >= SSL3_VERSION && version <= TLS1_3_VERSION) return kFromSsl3[version - SSL3_VERSION];
  return version == 2 ? "s2" : "00";
}

uint16_t highest_version(CBS extension) {
  CBS list{};
  if (!CBS_get_u8_length_prefixed(&extension, &list)) return 0;
  const Codes versions = without_grease(CodeList({CBS_data(&list), CBS_len(&list)}));
  return versions.empty() ? 0 : std::ranges::max(versions);
}

/// The ends of the first protocol's name, or of that name in hexadecimal.
std::string protocol_code(CBS extension) {
  CBS list{};
  CBS name{};
  if (!CBS_get_u16_length_prefixed(&extension, &list) || !CBS_get_u8_length_prefixed(&list, &name) ||
      CBS_len(&name) == 0) {
    return "00";
  }
  const Bytes bytes(CBS_data(&name), CBS_len(&name));
  const std::string_view text = as_text(bytes);
  if (is_alphanumeric(text.front()) && is_alphanumeric(text.back())) return {text.front(), text.back()};
  return {kHexDigits[bytes.front() >> 4], kHexDigits[bytes.back() & 15]};
}

}  // namespace

Fingerprint Fingerprint::of(const SSL_CLIENT_HELLO& hello) {
  char transport = 't';
  char destination = 'i';
  uint16_t version = hello.version;
  std::string protocol = "00";
  size_t extension_count = 0;
  Codes hashed_extensions;
  hashed_extensions.reserve(32);

  CBS rest;
  CBS_init(&rest, hello.extensions, hello.extensions_len);
  uint16_t type = 0;
  for (CBS body; CBS_get_u16(&rest, &type) && CBS_get_u16_length_prefixed(&rest, &body);) {
    if (is_grease(type)) continue;
    ++extension_count;
    switch (type) {
      // These two stay out of the hash, which then does not depend on the site.
      case TLSEXT_TYPE_server_name: destination = 'd'; continue;
      case TLSEXT_TYPE_application_layer_protocol_negotiation: protocol = protocol_code(body); continue;
      case TLSEXT_TYPE_supported_versions: version = highest_version(body); break;
      // RFC 9001 §8.2: QUIC must send it, and nothing else may.
      case TLSEXT_TYPE_quic_transport_parameters: transport = 'q'; break;
      default: break;
    }
    hashed_extensions.push_back(type);
  }

  const ClientHello lists = ClientHello::view(hello);
  const Codes suites = without_grease(lists.suites);
  const auto two_digits = [](size_t count) { return std::min<size_t>(count, 99); };
  Fingerprint fingerprint;
  fmt::format_to_n(fingerprint.text_.data(), fingerprint.text_.size(), "{}{}{}{:02}{:02}{}_{}_{}", transport,
                   version_code(version), destination, two_digits(suites.size()), two_digits(extension_count),
                   protocol, hash_of_codes(suites),
                   hash_of_codes(std::move(hashed_extensions), without_grease(lists.signature_algorithms)));
  return fingerprint;
}

}  // namespace twostep::tls
