#include "tls/server/failure.h"

#include <algorithm>
#include <iterator>

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace twostep::tls {
namespace {

struct Words {
  std::string_view name;
  std::string_view description;
  std::string_view remedy = {};
};

// In the order of `Failure`.
constexpr Words kFailureWords[] = {
    {"no_hello", "the client closed without sending a hello, as TCP health checks and port scans do"},
    {"plain_http", "the client sent plain HTTP to a TLS port",
     "link to https://, and add a listener in redirect mode"},
    {"unexpected_proxy_header", "the client sent a PROXY header",
     "if it is your balancer, list it in proxy_protocol.from"},
    {"not_tls", "the client does not speak TLS", "if it is one of yours, check its port and turn its TLS on"},
    {"message_too_large", "the client's hello is larger than 16 KiB, or its certificates than 100 KiB",
     "have the client send less"},
    {"old_version", "the client's newest TLS version is below min_version",
     "update the client; min_version can go no lower than 1.2"},
    {"no_certificate", "there is no certificate for the name that the client asked for",
     "if the name is yours, add a certificate for it"},
    {"no_shared_cipher", "the client offers no suite that the policy lists and the certificate fits",
     "update the client, or add one of its suites to the policy"},
    {"no_shared_signature", "the client cannot verify the certificate's kind of key",
     "add a certificate of another kind"},
    {"no_shared_key_exchange", "the client offers none of key_exchanges",
     "update the client, or add one that it has to key_exchanges"},
    {"no_shared_protocol", "the client's ALPN list holds none of the listener's protocols",
     "check the listener's mode, alpn and http3"},
    {"certificate_rejected", "the client rejected our certificate",
     "check its names, dates and chain, and the client's trust store"},
    {"client_certificate_missing", "the client sent no certificate, and client_auth requires one",
     "give the client a certificate, or set client_auth.mode to optional"},
    {"client_certificate_invalid", "the client's certificate was refused",
     "check its dates and chain against client_auth.ca"},
    {"client_certificate_revoked", "the client's certificate is revoked",
     "issue a new one, if the client should have one"},
    {"client_alert", "the client gave up with an alert", "the log names the alert"},
    {"protocol_error", "the client broke the TLS protocol", "if it is one of yours, update it"},
    {"timeout", "the handshake did not finish within timeouts.handshake",
     "raise that, if your clients are on slow links"},
    {"client_left", "the client closed during the handshake"},
    {"overload", "too many handshakes were in progress", "see limits.handshakes"},
    {"internal_error", "the handshake failed inside the server", "report it, with the log's line"},
};
static_assert(std::size(kFailureWords) == kFailureCount);

}  // namespace

std::string_view name(Failure failure) { return kFailureWords[static_cast<size_t>(failure)].name; }

std::string_view describe(Failure failure) { return kFailureWords[static_cast<size_t>(failure)].description; }

std::string_view remedy_for(Failure failure) { return kFailureWords[static_cast<size_t>(failure)].remedy; }

bool is_harmless(Failure failure) { return failure == Failure::kNoHello || failure == Failure::kClientLeft; }

bool is_mismatch(Failure failure) {
  return failure >= Failure::kOldVersion && failure <= Failure::kNoSharedProtocol;
}

bool is_of_client_certificate(Failure failure) {
  return failure == Failure::kClientCertificateMissing || failure == Failure::kClientCertificateInvalid ||
         failure == Failure::kClientCertificateRevoked;
}

std::optional<Failure> failure_from_greeting(Bytes greeting) {
  const bool is_record =
      (greeting[0] == SSL3_RT_HANDSHAKE || greeting[0] == SSL3_RT_ALERT) && greeting[1] == 3;
  // RFC 5246 §E.2: a hello of any version may come in the SSL 2.0 format.
  const bool is_v2_hello = (greeting[0] & 0x80) != 0 && greeting[2] == SSL3_MT_CLIENT_HELLO;
  if (is_record) return std::nullopt;
  if (is_v2_hello) return greeting[3] == 3 ? std::nullopt : std::optional(Failure::kOldVersion);

  const std::string_view text = as_text(greeting);
  if (text.starts_with("PROXY") || text.starts_with("\r\n\r\n")) return Failure::kProxyHeader;
  constexpr std::string_view kMethods[] = {"GET ",  "HEAD ", "POST ", "PUT ",  "DELET",
                                           "CONNE", "OPTIO", "TRACE", "PATCH", "PRI *"};
  const bool is_http =
      std::ranges::any_of(kMethods, [&](std::string_view method) { return text.starts_with(method); });
  return is_http ? Failure::kPlainHttp : Failure::kNotTls;
}

Failure failure_from_alert(uint8_t alert) {
  switch (alert) {
    case SSL_AD_BAD_CERTIFICATE:
    case SSL_AD_UNSUPPORTED_CERTIFICATE:
    case SSL_AD_CERTIFICATE_REVOKED:
    case SSL_AD_CERTIFICATE_EXPIRED:
    case SSL_AD_CERTIFICATE_UNKNOWN:
    case SSL_AD_UNKNOWN_CA:
    case SSL_AD_BAD_CERTIFICATE_STATUS_RESPONSE: return Failure::kCertificateRejected;
    default: return Failure::kClientAlert;
  }
}

Failure failure_from_library(uint32_t packed_error) {
  const int reason = ERR_GET_REASON(packed_error);
  if (reason == ERR_R_MALLOC_FAILURE || reason == ERR_R_INTERNAL_ERROR) return Failure::kInternal;
  if (ERR_GET_LIB(packed_error) != ERR_LIB_SSL) return Failure::kProtocolError;
  if (reason >= SSL_AD_REASON_OFFSET)
    return failure_from_alert(static_cast<uint8_t>(reason - SSL_AD_REASON_OFFSET));
  switch (reason) {
    case SSL_R_EXCESSIVE_MESSAGE_SIZE: return Failure::kMessageTooLarge;
    case SSL_R_UNSUPPORTED_PROTOCOL: return Failure::kOldVersion;
    case SSL_R_NO_SHARED_GROUP: return Failure::kNoSharedKeyExchange;
    case SSL_R_NO_COMMON_SIGNATURE_ALGORITHMS: return Failure::kNoSharedSignature;
    case SSL_R_NO_APPLICATION_PROTOCOL: return Failure::kNoSharedProtocol;
    case SSL_R_PEER_DID_NOT_RETURN_A_CERTIFICATE: return Failure::kClientCertificateMissing;
    default: return Failure::kProtocolError;
  }
}

}  // namespace twostep::tls
