#include "tls/policy/selection.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include <openssl/ssl.h>

namespace twostep::tls {
namespace {

bool fits(const Suite& suite, ServerTraits server) {
  switch (suite.exchange) {
    case Exchange::kAny: return true;
    case Exchange::kEcdheEcdsa: return server.ecdhe_ecdsa;
    case Exchange::kEcdheRsa: return server.ecdhe_rsa;
    case Exchange::kStaticRsa: return server.static_rsa;
  }
  return false;
}

/// The family of the client's first AEAD, whether or not the policy lists it. That is what keeps curl, which
/// lists AES-256, ChaCha, AES-128, on AES in the group [AES-128|ChaCha].
Family leaning_of(CodeList offered, Version version) {
  for (size_t index = 0; index < offered.size(); ++index) {
    const Family family = family_of(offered[index], version);
    if (family != Family::kNone) return family;
  }
  return Family::kNone;
}

/// The group's best usable suite: by family, then ECDSA before RSA, then in the client's order.
const Suite* best_in_group(const SuiteGroup& group, CodeList offered, Family wanted, ServerTraits server) {
  const auto rank = [&](const Suite& suite) {
    return std::pair(wanted != Family::kNone && suite.family() == wanted,
                     suite.exchange == Exchange::kEcdheEcdsa);
  };
  const Suite* best = nullptr;
  for (size_t index = 0; index < offered.size(); ++index) {
    const auto member = std::ranges::find(group, offered[index], &Suite::id);
    if (member == group.end() || !fits(**member, server)) continue;
    if (best == nullptr || rank(**member) > rank(*best)) best = *member;
  }
  return best;
}

bool offers_final_chacha(CodeList offered, Version version) {
  for (size_t index = 0; index < offered.size(); ++index) {
    if (family_of(offered[index], version) == Family::kChaCha && !is_draft_chacha(offered[index]))
      return true;
  }
  return false;
}

Reason reason_for(const Suite& chosen, const SuiteGroup& group, Family leaning, CodeList offered,
                  ServerTraits server) {
  if (!mixes_families(group) || chosen.family() == Family::kNone) return Reason::kServerOrder;
  if (chosen.family() == leaning)
    return leaning == Family::kAes ? Reason::kClientPrefersAes : Reason::kClientPrefersChaCha;
  if (chosen.family() == Family::kChaCha && !server.has_aes_instructions) return Reason::kServerLacksAes;
  if (leaning == Family::kChaCha && !offers_final_chacha(offered, chosen.version()))
    return Reason::kClientLacksChaCha;
  return Reason::kServerOrder;
}

/// Whether the client accepts a signature by this key. SHA-1 does not count (RFC 9155).
bool can_verify(const ClientHello& hello, Version version, const Credential& credential) {
  const auto accepts = [&](std::initializer_list<uint16_t> algorithms) {
    return std::ranges::any_of(algorithms,
                               [&](uint16_t code) { return hello.signature_algorithms.contains(code); });
  };
  if (credential.key_type() == KeyType::kEd25519) return accepts({SSL_SIGN_ED25519});
  if (credential.key_type() == KeyType::kRsa) {
    // RFC 8446 §4.4.3: TLS 1.3 signs with PSS alone.
    return accepts(
               {SSL_SIGN_RSA_PSS_RSAE_SHA256, SSL_SIGN_RSA_PSS_RSAE_SHA384, SSL_SIGN_RSA_PSS_RSAE_SHA512}) ||
           (version == Version::kTls12 &&
            accepts({SSL_SIGN_RSA_PKCS1_SHA256, SSL_SIGN_RSA_PKCS1_SHA384, SSL_SIGN_RSA_PKCS1_SHA512}));
  }
  const uint16_t curve = credential.curve();
  if (version == Version::kTls12) {
    // RFC 8422 §5.1: here the groups name the curves, and the algorithms only the hash.
    return hello.groups.contains(curve) &&
           accepts({SSL_SIGN_ECDSA_SECP256R1_SHA256, SSL_SIGN_ECDSA_SECP384R1_SHA384,
                    SSL_SIGN_ECDSA_SECP521R1_SHA512});
  }
  return (curve == SSL_CURVE_SECP256R1 && accepts({SSL_SIGN_ECDSA_SECP256R1_SHA256})) ||
         (curve == SSL_CURVE_SECP384R1 && accepts({SSL_SIGN_ECDSA_SECP384R1_SHA384})) ||
         (curve == SSL_CURVE_SECP521R1 && accepts({SSL_SIGN_ECDSA_SECP521R1_SHA512}));
}

bool shares_key_exchange(const ClientHello& hello, Version version, const ServerOptions& server) {
  return std::ranges::any_of(server.key_exchanges, [&](KeyExchange exchange) {
    const bool fits_version = version == Version::kTls13 || exchange != KeyExchange::kX25519MlKem768;
    return fits_version && hello.groups.contains(static_cast<uint16_t>(exchange));
  });
}

/// For each use of a key, the first credential of a tier that serves it for one client.
struct Keys {
  const CredentialPtr* elliptic = nullptr;  // Ed25519 too signs for the ECDSA suites (RFC 8422 §2).
  const CredentialPtr* rsa_signing = nullptr;
  const CredentialPtr* rsa_decrypting = nullptr;

  Keys(const Tier& tier, const ClientHello& hello, Version version) {
    for (const CredentialPtr& credential : tier) {
      const bool is_rsa = credential->key_type() == KeyType::kRsa;
      const CredentialPtr*& signer = is_rsa ? rsa_signing : elliptic;
      if (signer == nullptr && can_verify(hello, version, *credential)) signer = &credential;
      if (is_rsa && rsa_decrypting == nullptr) rsa_decrypting = &credential;
    }
  }

  const CredentialPtr* signer() const { return elliptic != nullptr ? elliptic : rsa_signing; }

  const CredentialPtr* for_suite(const Suite& suite) const {
    if (suite.exchange == Exchange::kStaticRsa) return rsa_decrypting;
    return suite.exchange == Exchange::kEcdheRsa ? rsa_signing : signer();
  }
};

}  // namespace

Choice choose_suite(const CipherList& list, Version version, CodeList offered, ServerTraits server) {
  const Family leaning = leaning_of(offered, version);
  const Family wanted = server.has_aes_instructions ? leaning : Family::kChaCha;
  for (const SuiteGroup& group : list.groups) {
    if (const Suite* suite = best_in_group(group, offered, wanted, server)) {
      return {suite, leaning, reason_for(*suite, group, leaning, offered, server)};
    }
  }
  return {.leaning = leaning};
}

Selection choose_suite_and_certificate(const ClientHello& hello, Version version, const Policy& policy,
                                       const Candidates& candidates, const ServerOptions& server) {
  const CipherList& list = policy.ciphers_for(version);
  const bool has_group = shares_key_exchange(hello, version, server);
  bool has_signer = false;
  for (const Tier& tier : candidates) {
    const Keys keys(tier, hello, version);
    has_signer |= keys.signer() != nullptr;
    if (version == Version::kTls13 && (keys.signer() == nullptr || !has_group)) continue;
    const Choice choice = choose_suite(list, version, hello.suites,
                                       {.has_aes_instructions = server.has_aes_instructions,
                                        .ecdhe_ecdsa = has_group && keys.elliptic != nullptr,
                                        .ecdhe_rsa = has_group && keys.rsa_signing != nullptr,
                                        .static_rsa = keys.rsa_decrypting != nullptr});
    if (choice.suite != nullptr) return {choice, *keys.for_suite(*choice.suite), std::nullopt};
  }

  // Blame something other than the lists only if they would have met.
  const Choice ideal = choose_suite(list, version, hello.suites, {});
  Failure refusal = Failure::kNoSharedCipher;
  if (candidates.empty()) {
    refusal = Failure::kNoCertificate;
  } else if (ideal.suite != nullptr && !has_group) {
    refusal = Failure::kNoSharedKeyExchange;
  } else if (ideal.suite != nullptr && !has_signer) {
    refusal = Failure::kNoSharedSignature;
  }
  return {{.leaning = ideal.leaning}, nullptr, refusal};
}

}  // namespace twostep::tls
