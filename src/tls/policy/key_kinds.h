#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tls/cert/store.h"

namespace twostep::tls {

/// All that the choice of a suite asks about a certificate.
enum class KeyKind : uint8_t { kP256, kP384, kP521, kEd25519, kRsa };
inline constexpr std::array kKeyKinds = {KeyKind::kP256, KeyKind::kP384, KeyKind::kP521, KeyKind::kEd25519,
                                         KeyKind::kRsa};

/// "P-256", "RSA" and so on.
std::string_view name(KeyKind kind);

KeyKind kind_of(const Credential& credential);

/// The kinds of key in one `Tier`.
class KeyKinds {
 public:
  KeyKinds with(KeyKind kind) const {
    KeyKinds more = *this;
    more.bits_ |= bit(kind);
    return more;
  }
  bool has(KeyKind kind) const { return (bits_ & bit(kind)) != 0; }

  auto operator<=>(const KeyKinds&) const = default;

 private:
  static uint8_t bit(KeyKind kind) { return static_cast<uint8_t>(1U << static_cast<unsigned>(kind)); }

  uint8_t bits_ = 0;
};

/// One for each tier of some `Candidates`.
using KeyTiers = std::vector<KeyKinds>;

KeyTiers kinds_of(const Candidates& candidates);

}  // namespace twostep::tls
