#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace twostep::tls {

enum class Version : uint8_t { kTls12, kTls13 };

/// What protects the records. The first three are `crypto::Cipher`.
enum class Bulk : uint8_t { kAes128Gcm, kAes256Gcm, kChaCha20Poly1305, kAesCbc };
inline constexpr size_t kBulkCount = 4;

/// The two kinds of AEAD, of which a CPU runs one much faster than the other.
enum class Family : uint8_t { kNone, kAes, kChaCha };
inline constexpr size_t kFamilyCount = 3;

/// How a suite agrees on keys and which certificate it needs. TLS 1.3 suites leave both open.
enum class Exchange : uint8_t { kAny, kEcdheEcdsa, kEcdheRsa, kStaticRsa };

/// A cipher suite that twostep can negotiate. Each exists once, so pointers compare.
struct Suite {
  uint16_t id;
  std::string_view name;  // IANA's.
  std::string_view openssl_name;
  Exchange exchange;
  Bulk bulk;

  Version version() const { return exchange == Exchange::kAny ? Version::kTls13 : Version::kTls12; }
  Family family() const;

  /// Its position in `all_suites`.
  size_t index() const;
};

inline constexpr size_t kSuiteCount = 17;

/// Every suite, in the order in which an alias expands: forward secrecy first, then AEADs.
std::span<const Suite, kSuiteCount> all_suites();

/// The suite with this code point, or null.
const Suite* find_suite(uint16_t id);

/// The family of any AES-GCM or ChaCha20-Poly1305 suite of `version`, be it one that twostep lacks.
Family family_of(uint16_t id, Version version);

/// Whether `id` is ChaCha20-Poly1305 as browsers spoke it before RFC 7905.
constexpr bool is_draft_chacha(uint16_t id) { return id >= 0xCC13 && id <= 0xCC15; }

/// No suite, but a client's word that it has already tried a newer version (RFC 7507).
inline constexpr uint16_t kFallbackSignal = 0x5600;

/// These are the values of metric labels.
std::string_view name(Version version);
std::string_view name(Bulk bulk);
std::string_view name(Family family);

}  // namespace twostep::tls
