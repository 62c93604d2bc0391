#include "tls/policy/suite.h"

#include <algorithm>
#include <array>

namespace twostep::tls {
namespace {

using enum Bulk;
using enum Exchange;

constexpr std::array<Suite, kSuiteCount> kSuites = {{
    {0x1301, "TLS_AES_128_GCM_SHA256", "TLS_AES_128_GCM_SHA256", kAny, kAes128Gcm},
    {0x1302, "TLS_AES_256_GCM_SHA384", "TLS_AES_256_GCM_SHA384", kAny, kAes256Gcm},
    {0x1303, "TLS_CHACHA20_POLY1305_SHA256", "TLS_CHACHA20_POLY1305_SHA256", kAny, kChaCha20Poly1305},
    {0xC02B, "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256", kEcdheEcdsa,
     kAes128Gcm},
    {0xC02F, "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", "ECDHE-RSA-AES128-GCM-SHA256", kEcdheRsa, kAes128Gcm},
    {0xC02C, "TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384", "ECDHE-ECDSA-AES256-GCM-SHA384", kEcdheEcdsa,
     kAes256Gcm},
    {0xC030, "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", "ECDHE-RSA-AES256-GCM-SHA384", kEcdheRsa, kAes256Gcm},
    {0xCCA9, "TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256", "ECDHE-ECDSA-CHACHA20-POLY1305", kEcdheEcdsa,
     kChaCha20Poly1305},
    {0xCCA8, "TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256", "ECDHE-RSA-CHACHA20-POLY1305", kEcdheRsa,
     kChaCha20Poly1305},
    {0xC009, "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA", "ECDHE-ECDSA-AES128-SHA", kEcdheEcdsa, kAesCbc},
    {0xC013, "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA", "ECDHE-RSA-AES128-SHA", kEcdheRsa, kAesCbc},
    {0xC00A, "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA", "ECDHE-ECDSA-AES256-SHA", kEcdheEcdsa, kAesCbc},
    {0xC014, "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA", "ECDHE-RSA-AES256-SHA", kEcdheRsa, kAesCbc},
    {0x009C, "TLS_RSA_WITH_AES_128_GCM_SHA256", "AES128-GCM-SHA256", kStaticRsa, kAes128Gcm},
    {0x009D, "TLS_RSA_WITH_AES_256_GCM_SHA384", "AES256-GCM-SHA384", kStaticRsa, kAes256Gcm},
    {0x002F, "TLS_RSA_WITH_AES_128_CBC_SHA", "AES128-SHA", kStaticRsa, kAesCbc},
    {0x0035, "TLS_RSA_WITH_AES_256_CBC_SHA", "AES256-SHA", kStaticRsa, kAesCbc},
}};

constexpr bool within(uint16_t id, uint16_t first, uint16_t last) { return first <= id && id <= last; }

}  // namespace

Family Suite::family() const { return family_of(id, version()); }

size_t Suite::index() const { return static_cast<size_t>(this - kSuites.data()); }

std::span<const Suite, kSuiteCount> all_suites() { return kSuites; }

const Suite* find_suite(uint16_t id) {
  const auto* found = std::ranges::find(kSuites, id, &Suite::id);
  return found == kSuites.end() ? nullptr : found;
}

Family family_of(uint16_t id, Version version) {
  if (version == Version::kTls13) {
    if (within(id, 0x1301, 0x1302)) return Family::kAes;
    return id == 0x1303 ? Family::kChaCha : Family::kNone;
  }
  const bool gcm = within(id, 0x009C, 0x00AD) ||  // RFC 5288 and RFC 5487.
                   within(id, 0xC02B, 0xC032) ||  // RFC 5289.
                   within(id, 0xD001, 0xD002);    // RFC 8442.
  if (gcm) return Family::kAes;
  return within(id, 0xCCA8, 0xCCAE) || is_draft_chacha(id) ? Family::kChaCha : Family::kNone;  // RFC 7905.
}

std::string_view name(Version version) { return version == Version::kTls13 ? "1.3" : "1.2"; }

std::string_view name(Bulk bulk) {
  constexpr std::string_view kNames[kBulkCount] = {"aes-128-gcm", "aes-256-gcm", "chacha20-poly1305",
                                                   "aes-cbc"};
  return kNames[static_cast<size_t>(bulk)];
}

std::string_view name(Family family) {
  constexpr std::string_view kNames[kFamilyCount] = {"none", "aes", "chacha"};
  return kNames[static_cast<size_t>(family)];
}

}  // namespace twostep::tls
