#include "tls/policy/key_kinds.h"

#include <openssl/ssl.h>

namespace twostep::tls {

std::string_view name(KeyKind kind) {
  constexpr std::string_view kNames[kKeyKinds.size()] = {"P-256", "P-384", "P-521", "Ed25519", "RSA"};
  return kNames[static_cast<size_t>(kind)];
}

KeyKind kind_of(const Credential& credential) {
  if (credential.key_type() == KeyType::kRsa) return KeyKind::kRsa;
  if (credential.key_type() == KeyType::kEd25519) return KeyKind::kEd25519;
  const uint16_t curve = credential.curve();
  if (curve == SSL_CURVE_SECP256R1) return KeyKind::kP256;
  return curve == SSL_CURVE_SECP384R1 ? KeyKind::kP384 : KeyKind::kP521;
}

KeyTiers kinds_of(const Candidates& candidates) {
  KeyTiers tiers(candidates.size());
  for (size_t index = 0; index < tiers.size(); ++index) {
    for (const CredentialPtr& credential : candidates[index])
      tiers[index] = tiers[index].with(kind_of(*credential));
  }
  return tiers;
}

}  // namespace twostep::tls
