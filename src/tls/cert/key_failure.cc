#include "tls/cert/key_failure.h"

#include <algorithm>
#include <optional>
#include <vector>

#include <openssl/digest.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs8.h>
#include <openssl/rsa.h>

#include "tls/cert/remedy.h"

namespace twostep::tls {
namespace {

/// BoringSSL's errors on this thread, taken off its queue.
class Errors {
 public:
  Errors() {
    while (const uint32_t error = ERR_get_error()) errors_.push_back(error);
  }

  bool has(int library, std::initializer_list<int> reasons) const {
    return std::ranges::any_of(errors_, [&](uint32_t error) {
      return ERR_GET_LIB(error) == library && std::ranges::count(reasons, ERR_GET_REASON(error)) > 0;
    });
  }

  bool unsupported_key() const {
    return has(ERR_LIB_EVP, {EVP_R_UNSUPPORTED_ALGORITHM}) || has(ERR_LIB_EC, {EC_R_UNKNOWN_GROUP});
  }

  bool unsupported_scheme() const {
    return has(ERR_LIB_PKCS8, {PKCS8_R_UNKNOWN_ALGORITHM, PKCS8_R_UNKNOWN_CIPHER, PKCS8_R_UNSUPPORTED_CIPHER,
                               PKCS8_R_UNSUPPORTED_KEY_DERIVATION_FUNCTION, PKCS8_R_UNSUPPORTED_PRF,
                               PKCS8_R_UNSUPPORTED_KEYLENGTH, PKCS8_R_BAD_ITERATION_COUNT}) ||
           has(ERR_LIB_PEM, {PEM_R_UNSUPPORTED_ENCRYPTION}) || has(ERR_LIB_DIGEST, {DIGEST_R_UNKNOWN_HASH});
  }

  /// GnuTLS leaves out the NULL after PBKDF2's PRF, which BoringSSL requires. No passphrase was tried.
  bool unreadable_parameters() const {
    return has(ERR_LIB_PKCS8, {PKCS8_R_KEYGEN_FAILURE}) && has(ERR_LIB_PKCS8, {PKCS8_R_DECODE_ERROR});
  }

 private:
  std::vector<uint32_t> errors_;
};

tl::unexpected<std::string> locked(const KeySource& source) {
  if (source.role == FileRole::kDirectorySite) {
    return fail(
        "{} is encrypted, and certificate_directory takes no passphrase; list it under certificates, with a "
        "passphrase_file",
        source.path);
  }
  if (!source.passphrase) {
    return fail("{} is encrypted; put its passphrase in a file and name that as passphrase_file",
                source.path);
  }
  return fail("{} does not open with this passphrase; check the first line of passphrase_file", source.path);
}

constexpr std::string_view kUnreadableParameters =
    "has encryption parameters in a form that BoringSSL cannot read, as GnuTLS's certtool writes them";

/// Absent if BoringSSL says only that the data is bad.
std::optional<std::string_view> pkcs12_fault(const Errors& errors) {
  if (errors.has(ERR_LIB_PKCS8, {PKCS8_R_INCORRECT_PASSWORD})) {
    return "has a passphrase, which a file of authorities cannot have";
  }
  if (errors.has(ERR_LIB_PKCS8, {PKCS8_R_MISSING_MAC})) return "has no MAC";
  if (errors.has(ERR_LIB_PKCS8, {PKCS8_R_MULTIPLE_PRIVATE_KEYS_IN_PKCS12})) return "holds several keys";
  if (errors.unreadable_parameters()) return kUnreadableParameters;
  if (errors.unsupported_scheme()) return "uses a scheme that BoringSSL lacks";
  return std::nullopt;
}

tl::unexpected<std::string> unusable_pkcs12(const Errors& errors, Container container,
                                            const KeySource& source) {
  const auto encoding = container == Container::kPemPkcs12 ? remedy::Encoding::kPem : remedy::Encoding::kDer;
  const std::string unpack = remedy::unpack_pkcs12(source.path, encoding, source.role);
  if (const auto fault = pkcs12_fault(errors))
    return fail("the PKCS#12 file {} {}; {}", source.path, *fault, unpack);
  return fail(
      "the PKCS#12 file {} is damaged, or holds something that BoringSSL cannot read; copy it again, or else "
      "{}",
      source.path, unpack);
}

}  // namespace

tl::unexpected<std::string> explain_key_failure(Container container, const KeySource& source) {
  const Errors errors;
  const std::string_view path = source.path;
  const bool is_pkcs12 = container == Container::kPkcs12 || container == Container::kPemPkcs12;
  if (is_pkcs12 && source.role == FileRole::kAuthorities) return unusable_pkcs12(errors, container, source);
  // RFC 8017 §A.1.2: version 1 is the multi-prime form.
  if (errors.has(ERR_LIB_RSA, {RSA_R_BAD_VERSION})) {
    return fail(
        "{} holds a multi-prime RSA key, which loads only if it is sound, has three primes of at most 2048 "
        "bits, and is in neither PKCS#12 nor encrypted PKCS#8; save such a key as traditional PEM, or "
        "else {}",
        path, remedy::kNewKey);
  }
  if (errors.unsupported_key()) return unsupported_key(path);
  if (errors.has(ERR_LIB_PKCS8, {PKCS8_R_INCORRECT_PASSWORD})) return locked(source);
  if (is_pkcs12) return unusable_pkcs12(errors, container, source);
  // Another scheme is of no use where there can be no passphrase.
  if (container == Container::kEncryptedKey && source.role == FileRole::kDirectorySite) return locked(source);
  if (errors.unreadable_parameters()) {
    return fail("{} {}; {}", path, kUnreadableParameters, remedy::reencrypt_key(path));
  }
  if (errors.unsupported_scheme()) {
    return fail(
        "{} is encrypted with a scheme that BoringSSL lacks, such as scrypt, DES or a SHA-512 PRF; {}", path,
        remedy::reencrypt_key(path));
  }
  if (container == Container::kEncryptedKey) return locked(source);
  return fail("the private key in {} is damaged or cut short; copy it again", path);
}

tl::unexpected<std::string> unsupported_key(std::string_view path) {
  return fail(
      "{} holds a kind of key that BoringSSL cannot serve, such as RSA-PSS, DSA, Ed448 or a curve other than "
      "P-256, P-384 and P-521; {}",
      path, remedy::kNewKey);
}

}  // namespace twostep::tls
