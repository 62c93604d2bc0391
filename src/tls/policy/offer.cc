#include "tls/policy/offer.h"

#include <fmt/core.h>
#include <openssl/bytestring.h>
#include <openssl/ssl.h>

#include "base/bytes.h"

namespace twostep::tls {
namespace {

/// RFC 8701.
bool is_grease(uint16_t code) { return (code & 0x0f0f) == 0x0a0a && code >> 8 == (code & 0xff); }

Codes read_codes(CBS list) {
  Codes codes;
  codes.reserve(CBS_len(&list) / 2);
  for (uint16_t code = 0; CBS_get_u16(&list, &code);) {
    if (!is_grease(code)) codes.push_back(code);
  }
  return codes;
}

/// The list in an extension, behind the length that `get_prefixed` reads.
CBS list_in(CBS extension, int (*get_prefixed)(CBS*, CBS*) = CBS_get_u16_length_prefixed) {
  CBS list{};
  return get_prefixed(&extension, &list) ? list : CBS{};
}

std::string code_text(uint16_t code) { return fmt::format("0x{:04X}", code); }

std::string version_name(uint16_t version) {
  if (version == SSL3_VERSION) return "SSL3";
  if (version < TLS1_VERSION || version > TLS1_3_VERSION) return code_text(version);
  return fmt::format("1.{}", version - TLS1_VERSION);
}

std::string group_name(uint16_t group) {
  const char* name = SSL_get_curve_name(group);
  return name != nullptr ? name : code_text(group);
}

/// Appends the first `most` of `items` under a label, and how many more there are.
template <typename Items, typename Name>
void append_list(std::string& line, std::string_view label, const Items& items, size_t most, Name name) {
  if (items.empty()) return;
  line.append(line.empty() ? "" : "; ").append(label);
  for (size_t index = 0; index < std::min(items.size(), most); ++index)
    line.append(index == 0 ? " " : ":").append(name(items[index]));
  if (items.size() > most) line += fmt::format(" and {} more", items.size() - most);
}

}  // namespace

Offer Offer::of(const SSL_CLIENT_HELLO& hello) {
  constexpr size_t kUsualExtensions = 24;
  CBS rest;
  CBS_init(&rest, hello.cipher_suites, hello.cipher_suites_len);
  Offer offer{.suites = read_codes(rest)};
  offer.extensions.reserve(kUsualExtensions);

  CBS_init(&rest, hello.extensions, hello.extensions_len);
  uint16_t type = 0;
  for (CBS body; CBS_get_u16(&rest, &type) && CBS_get_u16_length_prefixed(&rest, &body);) {
    if (!is_grease(type)) offer.extensions.push_back(type);
    switch (type) {
      case TLSEXT_TYPE_supported_versions:
        offer.versions = read_codes(list_in(body, CBS_get_u8_length_prefixed));
        break;
      case TLSEXT_TYPE_supported_groups: offer.groups = read_codes(list_in(body)); break;
      case TLSEXT_TYPE_signature_algorithms: offer.signature_algorithms = read_codes(list_in(body)); break;
      case TLSEXT_TYPE_application_layer_protocol_negotiation: {
        const CBS list = list_in(body);
        offer.protocols = as_text({CBS_data(&list), CBS_len(&list)});
        break;
      }
      default: break;
    }
  }
  std::ranges::sort(offer.extensions);
  if (!offer.has_extension(TLSEXT_TYPE_supported_versions)) offer.versions = {hello.version};
  return offer;
}

// RFC 9001 §8.2: QUIC must send it, and nothing else may.
bool Offer::is_quic() const { return has_extension(TLSEXT_TYPE_quic_transport_parameters); }

bool Offer::names_server() const { return has_extension(TLSEXT_TYPE_server_name); }

// RFC 8446 §4.2.1.
bool Offer::supports(Version version) const {
  if (has_extension(TLSEXT_TYPE_supported_versions))
    return lists(versions, version == Version::kTls13 ? TLS1_3_VERSION : TLS1_2_VERSION);
  return version == Version::kTls12 && !versions.empty() && versions.front() >= TLS1_2_VERSION;
}

std::vector<std::string_view> Offer::protocol_names() const {
  std::vector<std::string_view> names;
  CBS rest;
  CBS_init(&rest, as_bytes(protocols).data(), protocols.size());
  for (CBS name; CBS_get_u8_length_prefixed(&rest, &name);)
    names.push_back(as_text({CBS_data(&name), CBS_len(&name)}));
  return names;
}

size_t Offer::size() const {
  return protocols.size() + sizeof(uint16_t) * (versions.size() + suites.size() + groups.size() +
                                                signature_algorithms.size() + extensions.size());
}

std::string suite_name(uint16_t id) {
  if (const Suite* suite = find_suite(id)) return std::string(suite->openssl_name);
  const Family family = family_of(id, Version::kTls12);
  if (family == Family::kNone) return code_text(id);
  return fmt::format("{}({}{})", code_text(id), is_draft_chacha(id) ? "draft-" : "", name(family));
}

std::string describe(const Offer& offer) {
  constexpr size_t kMostSuites = 32;
  constexpr size_t kMostOthers = 12;
  constexpr size_t kLongestProtocol = 16;
  std::string line;
  append_list(line, "TLS", offer.versions, kMostOthers, version_name);
  append_list(line, "suites", offer.suites, kMostSuites, suite_name);
  append_list(line, "groups", offer.groups, kMostOthers, group_name);
  append_list(line, "signatures", offer.signature_algorithms, kMostOthers, code_text);
  append_list(line, "ALPN", offer.protocol_names(), kMostOthers,
              [](std::string_view name) { return name.substr(0, kLongestProtocol); });
  return line;
}

}  // namespace twostep::tls
