#pragma once

#include <optional>
#include <span>
#include <string>

#include "tls/policy/choice.h"
#include "tls/policy/key_exchange.h"
#include "tls/policy/key_kinds.h"
#include "tls/policy/leaning_rule.h"
#include "tls/policy/offer.h"
#include "tls/policy/policy.h"
#include "tls/server/failure.h"

// What a hello gets. All of this is pure: the same inputs give the same choice, so sessions resume and a
// preview cannot differ from a handshake.
namespace twostep::tls {

/// What the server can do for one client.
struct ServerTraits {
  bool has_aes_instructions = true;
  // The TLS 1.2 exchanges for which it has a certificate and a group that suit the client.
  bool ecdhe_ecdsa = true;
  bool ecdhe_rsa = true;
  bool static_rsa = true;
};

/// The family of the client's first AEAD, whether or not the policy lists it, and that AEAD.
Family leaning_of(const Codes& offered, Version version);
std::optional<uint16_t> favourite_of(const Codes& offered, Version version);

/// The selection rule: the first group with a usable suite wins, and the leaning decides inside it. That is
/// the operator's `ruling` if there is one, and otherwise the client's own.
Choice choose_suite(const CipherList& list, Version version, const Codes& offered, ServerTraits server,
                    const std::optional<Ruling>& ruling = {});

/// What one hello meets on the server, given its name and address. It points into a configuration.
struct Terms {
  const Policy* policy = nullptr;
  std::optional<size_t> host_entry;  // Of `tls.hosts`, if the policy is one of those.
  std::optional<Ruling> ruling;
  KeyTiers keys;
  std::span<const KeyExchange> key_exchanges;
  std::span<const std::string> protocols;  // As in `Alpn`.
  bool has_aes_instructions = true;
};

struct Selection {
  std::optional<Version> version;  // Absent if none was agreed.
  Choice choice;
  size_t tier = 0;                 // The first of `Terms::keys` that the client can use.
  std::optional<Failure> refusal;  // Set when there is no suite.

  /// The same hello, refused after all.
  Selection refused(Failure failure) const { return {version, {.leaning = choice.leaning}, 0, failure}; }
};

/// A hello, and what the server made of it.
struct Hearing {
  Offer offer;
  Terms terms;
  Selection selection;
};

/// Chooses the suite and the tier of certificates together.
Selection choose_suite_and_tier(const Offer& offer, Version version, const Terms& terms);

/// The first credential of the chosen tier that serves the chosen suite.
const CredentialPtr& choose_certificate(const Offer& offer, const Suite& suite, const Tier& tier);

/// The first of `protocols` that the client offers and that `suite` can carry; null if there is none.
const std::string* choose_protocol(const Offer& offer, const Suite& suite,
                                   std::span<const std::string> protocols);

/// What a handshake would arrive at: the choices above, and those that BoringSSL makes around them.
Selection foresee(const Offer& offer, const Terms& terms);

}  // namespace twostep::tls
