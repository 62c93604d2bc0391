#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <openssl/bytestring.h>
#include <openssl/pool.h>
#include <openssl/x509.h>

#include "base/bytes.h"
#include "base/time.h"

// Questions about one certificate, put to BoringSSL in a way that its old and new versions both answer.
namespace twostep::tls {

using X509Ptr = bssl::UniquePtr<X509>;
using KeyPtr = bssl::UniquePtr<EVP_PKEY>;

/// A date in a certificate. Those reach the year 9999, which `WallTime` cannot hold.
using Date = std::chrono::sys_seconds;

inline Date to_date(WallTime time) { return std::chrono::floor<std::chrono::seconds>(time); }
/// A malformed time is 1970, and so long past.
Date to_date(const ASN1_TIME* time);
/// Takes a time with that ASN.1 `tag` from the front of `input`.
bool get_date(CBS* input, unsigned tag, Date& date);
/// Such as "2030-01-31 12:00 UTC".
std::string format_date(Date date);

/// The ASN.1 tag of a field that is written `[number] EXPLICIT`.
constexpr unsigned explicit_tag(unsigned number) {
  return CBS_ASN1_CONTEXT_SPECIFIC | CBS_ASN1_CONSTRUCTED | number;
}

inline Bytes bytes_of(const CRYPTO_BUFFER* buffer) {
  return {CRYPTO_BUFFER_data(buffer), CRYPTO_BUFFER_len(buffer)};
}
inline Bytes bytes_of(const CBS& cbs) { return {CBS_data(&cbs), CBS_len(&cbs)}; }
Bytes bytes_of(X509_NAME* name);
std::string_view text_of(const ASN1_STRING* string);

/// Null unless `der` is a certificate, perhaps followed by the trust settings of a TRUSTED CERTIFICATE.
X509Ptr parse_certificate(Bytes der);
bssl::UniquePtr<CRYPTO_BUFFER> encode_certificate(X509* certificate);

bool is_valid_at(const X509* certificate, Date date);
/// Whether the names and key identifiers say that the certificate issued itself.
bool is_root(X509* certificate);

/// The subjectPublicKey field, without the algorithm.
Bytes public_key_bits(const X509* certificate);

/// Tells apart the kinds of public key that `X509_get_pubkey` refuses although their mathematics is familiar.
enum class KeyAlgorithm : uint8_t { kRsaPss, kExplicitCurve, kOther };
KeyAlgorithm key_algorithm(X509* certificate);

/// The last common name, which is the most specific: "Alice" in DC=test/CN=Users/CN=Alice. May be empty.
std::string common_name(X509_NAME* name);

/// The whole name as RFC 4514 writes it, in ASCII: "CN=Alice,CN=Users,DC=test". Empty if it is malformed.
std::string distinguished_name(X509_NAME* name);

/// The common name, or else the whole name.
std::string plain_name(X509_NAME* name);
/// The same, quoted for a message.
std::string display_name(X509_NAME* name);

/// Canonical host names, wildcards and IP addresses; the common name if there is no other.
std::vector<std::string> subject_names(X509* certificate);

/// The first plain HTTP address of an OCSP responder; empty if there is none.
std::string responder_url(X509* certificate);

}  // namespace twostep::tls
