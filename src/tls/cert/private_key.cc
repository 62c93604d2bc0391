#include "tls/cert/private_key.h"

#include <openssl/bytestring.h>
#include <openssl/ec_key.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs8.h>
#include <openssl/rsa.h>
#include <openssl/ssl.h>

#include "tls/cert/key_failure.h"
#include "tls/cert/remedy.h"
#include "tls/cert/rsa_key.h"

namespace twostep::tls {
namespace {

enum class Format : uint8_t { kUnknown, kPkcs1, kSec1, kPkcs8, kEncryptedPkcs8 };

/// The formats differ in the types of their first two fields. Labels are not trusted: people edit them.
Format format_of(Bytes der) {
  CBS input, fields, field;
  CBS_init(&input, der.data(), der.size());
  if (!CBS_get_asn1(&input, &fields, CBS_ASN1_SEQUENCE)) return Format::kUnknown;
  if (CBS_get_asn1(&fields, &field, CBS_ASN1_INTEGER)) {
    if (CBS_peek_asn1_tag(&fields, CBS_ASN1_INTEGER)) return Format::kPkcs1;
    if (CBS_peek_asn1_tag(&fields, CBS_ASN1_OCTETSTRING)) return Format::kSec1;
    return Format::kPkcs8;
  }
  CBS_init(&input, der.data(), der.size());
  const bool encrypted = CBS_get_asn1(&input, &fields, CBS_ASN1_SEQUENCE) &&
                         CBS_get_asn1(&fields, &field, CBS_ASN1_SEQUENCE) &&
                         CBS_peek_asn1_tag(&fields, CBS_ASN1_OCTETSTRING);
  return encrypted ? Format::kEncryptedPkcs8 : Format::kUnknown;
}

template <typename T>
KeyPtr wrap(T* decoded, int (*assign)(EVP_PKEY*, T*)) {
  const bssl::UniquePtr<T> owner(decoded);
  KeyPtr key(EVP_PKEY_new());
  if (decoded == nullptr || !assign(key.get(), decoded)) return nullptr;
  return key;
}

KeyPtr decode(Format format, Bytes der, std::string_view passphrase) {
  CBS input;
  CBS_init(&input, der.data(), der.size());
  switch (format) {
    case Format::kPkcs1: return wrap(RSA_parse_private_key(&input), EVP_PKEY_set1_RSA);
    case Format::kSec1: return wrap(EC_KEY_parse_private_key(&input, nullptr), EVP_PKEY_set1_EC_KEY);
    case Format::kPkcs8: return KeyPtr(EVP_parse_private_key(&input));
    case Format::kEncryptedPkcs8:
      return KeyPtr(PKCS8_parse_encrypted_private_key(&input, passphrase.data(), passphrase.size()));
    case Format::kUnknown: break;
  }
  return nullptr;
}

/// Stands in for BoringSSL's default, which would take the argument for a C string or ask the terminal.
int supply_passphrase(char* out, int room, int /*encrypting*/, void* argument) {
  const auto& passphrase = *static_cast<const std::string*>(argument);
  return static_cast<int>(passphrase.copy(out, room));
}

/// OpenSSL's old format, in which the PEM headers name the cipher.
Result<KeyPtr> decode_with_headers(const PemBlock& block, const KeySource& source) {
  const std::string text = block.to_text();
  const bssl::UniquePtr<BIO> bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
  std::string passphrase = source.passphrase.value_or("");
  uint8_t* der = nullptr;
  long size = 0;
  const bool decrypted = PEM_bytes_read_bio(&der, &size, nullptr, block.label.c_str(), bio.get(),
                                            supply_passphrase, &passphrase);
  const bssl::UniquePtr<uint8_t> owner(der);
  const Bytes plain(der, size);
  if (!decrypted || !is_private_key(plain)) return explain_key_failure(Container::kEncryptedKey, source);
  return decode_private_key(plain, source);
}

tl::unexpected<std::string> openssh_key(const PemBlock& block, std::string_view path) {
  // The key's type is in the clear, even if the key is encrypted.
  if (block.decode().value_or("").find("ssh-ed25519") != std::string::npos) {
    return fail("{} is an Ed25519 key in OpenSSH's format, which not every ssh-keygen converts; {}", path,
                remedy::kNewKey);
  }
  return fail("{} is in OpenSSH's format; {}", path, remedy::convert_openssh_key(path));
}

}  // namespace

bool is_private_key(Bytes der) { return format_of(der) != Format::kUnknown; }

Result<KeyPtr> decode_private_key(Bytes der, const KeySource& source) {
  const Format format = format_of(der);
  if (KeyPtr key = decode_three_prime_key(der)) return key;
  ERR_clear_error();
  KeyPtr key = decode(format, der, source.passphrase.value_or(""));
  if (key != nullptr) return require_signing_key(std::move(key), source);
  return explain_key_failure(
      format == Format::kEncryptedPkcs8 ? Container::kEncryptedKey : Container::kPlainKey, source);
}

Result<KeyPtr> decode_private_key(const PemBlock& block, const KeySource& source) {
  if (block.label == "OPENSSH PRIVATE KEY") return openssh_key(block, source.path);
  if (block.label == "DSA PRIVATE KEY") return unsupported_key(source.path);
  ERR_clear_error();
  const std::optional<std::string> der = block.decode();
  if (!der) return explain_key_failure(Container::kPlainKey, source);
  return block.headers.empty() ? decode_private_key(as_bytes(*der), source)
                               : decode_with_headers(block, source);
}

Result<KeyPtr> require_signing_key(KeyPtr key, const KeySource& source) {
  const int type = EVP_PKEY_id(key.get());
  if (type == EVP_PKEY_RSA || type == EVP_PKEY_ED25519 || tls_curve(key.get()) != 0) return key;
  return unsupported_key(source.path);
}

uint16_t tls_curve(const EVP_PKEY* key) {
  if (EVP_PKEY_id(key) != EVP_PKEY_EC) return 0;
  switch (EC_GROUP_get_curve_name(EC_KEY_get0_group(EVP_PKEY_get0_EC_KEY(key)))) {
    case NID_X9_62_prime256v1: return SSL_CURVE_SECP256R1;
    case NID_secp384r1: return SSL_CURVE_SECP384R1;
    case NID_secp521r1: return SSL_CURVE_SECP521R1;
    default: return 0;
  }
}

}  // namespace twostep::tls
