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

/// The group's best usable suite: by family, then ECDSA before RSA, then in the client's order.
const Suite* best_in_group(const SuiteGroup& group, const Codes& offered, Family wanted,
                           ServerTraits server) {
  const auto rank = [&](const Suite& suite) {
    return std::pair(wanted != Family::kNone && suite.family() == wanted,
                     suite.exchange == Exchange::kEcdheEcdsa);
  };
  const Suite* best = nullptr;
  for (const uint16_t id : offered) {
    const auto member = std::ranges::find(group, id, &Suite::id);
    if (member == group.end() || !fits(**member, server)) continue;
    if (best == nullptr || rank(**member) > rank(*best)) best = *member;
  }
  return best;
}

bool offers_final_chacha(const Codes& offered, Version version) {
  return std::ranges::any_of(offered, [&](uint16_t id) {
    return family_of(id, version) == Family::kChaCha && !is_draft_chacha(id);
  });
}

Reason reason_for(const Suite& chosen, const SuiteGroup& group, Family leaning, bool is_ruled,
                  const Codes& offered, ServerTraits server) {
  if (!mixes_families(group) || chosen.family() == Family::kNone) return Reason::kServerOrder;
  if (chosen.family() == leaning && is_ruled) return Reason::kOperatorRule;
  if (chosen.family() == leaning)
    return leaning == Family::kAes ? Reason::kClientPrefersAes : Reason::kClientPrefersChaCha;
  if (chosen.family() == Family::kChaCha && !server.has_aes_instructions) return Reason::kServerLacksAes;
  if (leaning == Family::kChaCha && !offers_final_chacha(offered, chosen.version()))
    return Reason::kClientLacksChaCha;
  return Reason::kServerOrder;
}

/// Whether the client accepts a signature by such a key. SHA-1 does not count (RFC 9155).
bool can_verify(const Offer& offer, Version version, KeyKind key) {
  const auto accepts = [&](std::initializer_list<uint16_t> algorithms) {
    return std::ranges::any_of(algorithms,
                               [&](uint16_t code) { return lists(offer.signature_algorithms, code); });
  };
  const auto accepts_ecdsa = [&](uint16_t curve, uint16_t algorithm) {
    if (version == Version::kTls13) return accepts({algorithm});
    // RFC 8422 §5.1: here the groups name the curves, and the algorithms only the hash.
    return lists(offer.groups, curve) &&
           accepts({SSL_SIGN_ECDSA_SECP256R1_SHA256, SSL_SIGN_ECDSA_SECP384R1_SHA384,
                    SSL_SIGN_ECDSA_SECP521R1_SHA512});
  };
  switch (key) {
    case KeyKind::kP256: return accepts_ecdsa(SSL_CURVE_SECP256R1, SSL_SIGN_ECDSA_SECP256R1_SHA256);
    case KeyKind::kP384: return accepts_ecdsa(SSL_CURVE_SECP384R1, SSL_SIGN_ECDSA_SECP384R1_SHA384);
    case KeyKind::kP521: return accepts_ecdsa(SSL_CURVE_SECP521R1, SSL_SIGN_ECDSA_SECP521R1_SHA512);
    case KeyKind::kEd25519: return accepts({SSL_SIGN_ED25519});
    case KeyKind::kRsa: break;
  }
  // RFC 8446 §4.4.3: TLS 1.3 signs with PSS alone.
  return accepts(
             {SSL_SIGN_RSA_PSS_RSAE_SHA256, SSL_SIGN_RSA_PSS_RSAE_SHA384, SSL_SIGN_RSA_PSS_RSAE_SHA512}) ||
         (version == Version::kTls12 &&
          accepts({SSL_SIGN_RSA_PKCS1_SHA256, SSL_SIGN_RSA_PKCS1_SHA384, SSL_SIGN_RSA_PKCS1_SHA512}));
}

/// Whether such a key can play the server's part in `exchange`. Ed25519 too signs for the ECDSA suites (RFC
/// 8422 §2).
bool can_serve(const Offer& offer, Version version, KeyKind key, Exchange exchange) {
  if (exchange == Exchange::kStaticRsa) return key == KeyKind::kRsa;
  const bool is_its_kind =
      exchange == Exchange::kAny || (exchange == Exchange::kEcdheRsa) == (key == KeyKind::kRsa);
  return is_its_kind && can_verify(offer, version, key);
}

bool shares_key_exchange(const Offer& offer, Version version, std::span<const KeyExchange> exchanges) {
  return std::ranges::any_of(exchanges, [&](KeyExchange exchange) {
    const bool fits_version = version == Version::kTls13 || exchange != KeyExchange::kX25519MlKem768;
    return fits_version && lists(offer.groups, static_cast<uint16_t>(exchange));
  });
}

/// RFC 9113 §9.2.2: HTTP/2 needs an ephemeral key exchange and an AEAD.
bool fits_http2(const Suite& suite) {
  return suite.bulk != Bulk::kAesCbc && suite.exchange != Exchange::kStaticRsa;
}

}  // namespace

std::optional<uint16_t> favourite_of(const Codes& offered, Version version) {
  const auto found =
      std::ranges::find_if(offered, [&](uint16_t id) { return family_of(id, version) != Family::kNone; });
  return found == offered.end() ? std::nullopt : std::optional(*found);
}

// That the policy need not list it is what keeps curl, which lists AES-256, ChaCha, AES-128, on AES in the
// group [AES-128|ChaCha].
Family leaning_of(const Codes& offered, Version version) {
  const std::optional<uint16_t> favourite = favourite_of(offered, version);
  return favourite ? family_of(*favourite, version) : Family::kNone;
}

Choice choose_suite(const CipherList& list, Version version, const Codes& offered, ServerTraits server,
                    const std::optional<Ruling>& ruling) {
  const Family leaning = ruling ? ruling->leaning : leaning_of(offered, version);
  const Family wanted = server.has_aes_instructions ? leaning : Family::kChaCha;
  for (const SuiteGroup& group : list.groups) {
    if (const Suite* suite = best_in_group(group, offered, wanted, server))
      return {suite, leaning, reason_for(*suite, group, leaning, ruling.has_value(), offered, server)};
  }
  return {.leaning = leaning};
}

Selection choose_suite_and_tier(const Offer& offer, Version version, const Terms& terms) {
  const CipherList& list = terms.policy->ciphers_for(version);
  const bool has_group = shares_key_exchange(offer, version, terms.key_exchanges);
  bool has_signer = false;
  for (size_t tier = 0; tier < terms.keys.size(); ++tier) {
    const auto serves = [&](Exchange exchange) {
      return std::ranges::any_of(kKeyKinds, [&](KeyKind key) {
        return terms.keys[tier].has(key) && can_serve(offer, version, key, exchange);
      });
    };
    const bool signs = serves(Exchange::kAny);
    has_signer |= signs;
    if (version == Version::kTls13 && (!signs || !has_group)) continue;
    const ServerTraits server = {.has_aes_instructions = terms.has_aes_instructions,
                                 .ecdhe_ecdsa = has_group && serves(Exchange::kEcdheEcdsa),
                                 .ecdhe_rsa = has_group && serves(Exchange::kEcdheRsa),
                                 .static_rsa = serves(Exchange::kStaticRsa)};
    const Choice choice = choose_suite(list, version, offer.suites, server, terms.ruling);
    if (choice.suite != nullptr) return {version, choice, tier};
  }

  // Blame something other than the lists only if they would have met.
  const Selection ideal = {version, choose_suite(list, version, offer.suites, {}, terms.ruling)};
  const bool lists_meet = ideal.choice.suite != nullptr;
  if (terms.keys.empty()) return ideal.refused(Failure::kNoCertificate);
  if (lists_meet && !has_group) return ideal.refused(Failure::kNoSharedKeyExchange);
  return ideal.refused(lists_meet && !has_signer ? Failure::kNoSharedSignature : Failure::kNoSharedCipher);
}

const CredentialPtr& choose_certificate(const Offer& offer, const Suite& suite, const Tier& tier) {
  return *std::ranges::find_if(tier, [&](const CredentialPtr& credential) {
    return can_serve(offer, suite.version(), kind_of(*credential), suite.exchange);
  });
}

const std::string* choose_protocol(const Offer& offer, const Suite& suite,
                                   std::span<const std::string> protocols) {
  const std::vector<std::string_view> offered = offer.protocol_names();
  const auto found = std::ranges::find_if(protocols, [&](const std::string& protocol) {
    return (protocol != "h2" || fits_http2(suite)) && std::ranges::count(offered, protocol) > 0;
  });
  return found == protocols.end() ? nullptr : &*found;
}

Selection foresee(const Offer& offer, const Terms& terms) {
  const Version version = offer.supports(Version::kTls13) ? Version::kTls13 : Version::kTls12;
  const Version oldest = offer.is_quic() ? Version::kTls13 : terms.policy->min_version;
  if (version < oldest || !offer.supports(version)) return {.refusal = Failure::kOldVersion};
  if (version == Version::kTls12 && lists(offer.suites, kFallbackSignal))
    return {.refusal = Failure::kProtocolError};

  const Selection selection = choose_suite_and_tier(offer, version, terms);
  // RFC 9001 §8.1: only QUIC cannot do without ALPN.
  const bool needs_protocol = offer.is_quic() || (!offer.protocols.empty() && !terms.protocols.empty());
  if (!selection.refusal && needs_protocol &&
      choose_protocol(offer, *selection.choice.suite, terms.protocols) == nullptr) {
    return selection.refused(Failure::kNoSharedProtocol);
  }
  return selection;
}

}  // namespace twostep::tls
