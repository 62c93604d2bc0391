#include "tls/ech/outcome.h"

#include <openssl/ssl.h>

#include "tls/ech/keys.h"
#include "tls/policy/offer.h"

namespace twostep::tls {

EchOutcome ech_outcome(const SSL* ssl, const Offer& offer, std::string_view server_name,
                       const EchKeys* keys) {
  if (SSL_ech_accepted(ssl)) return EchOutcome::kAccepted;
  if (!offer.has_extension(TLSEXT_TYPE_encrypted_client_hello)) return EchOutcome::kAbsent;
  if (keys == nullptr) return EchOutcome::kIgnored;
  return keys->is_public_name(server_name) ? EchOutcome::kRejected : EchOutcome::kGrease;
}

std::string_view name(EchOutcome outcome) {
  switch (outcome) {
    case EchOutcome::kAccepted: return "accepted";
    case EchOutcome::kRejected: return "rejected";
    case EchOutcome::kGrease: return "grease";
    case EchOutcome::kIgnored: return "ignored";
    case EchOutcome::kAbsent: break;
  }
  return {};
}

std::string_view describe(EchOutcome outcome) {
  switch (outcome) {
    case EchOutcome::kAccepted: return "the inner hello was decrypted, and decides everything";
    case EchOutcome::kRejected:
      return "no key decrypts it, so the outer hello decides; a client with a stale key will retry with "
             "the current one";
    case EchOutcome::kGrease:
      return "no key decrypts it, so the outer hello decides; its name is no public name, so the client "
             "probably has no key";
    case EchOutcome::kIgnored: return "tls.ech is off, so the outer hello decides";
    case EchOutcome::kAbsent: break;
  }
  return {};
}

}  // namespace twostep::tls
