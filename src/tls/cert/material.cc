#include "tls/cert/material.h"

#include <algorithm>

#include <openssl/bytestring.h>
#include <openssl/err.h>
#include <openssl/pkcs7.h>
#include <openssl/pkcs8.h>

namespace twostep::tls {
namespace {

/// RFC 7292 §4: a SEQUENCE that starts with version 3. Windows and Java write BER, which CBS refuses.
bool is_pkcs12(Bytes ber) {
  if (ber.size() < 2 || ber[0] != 0x30) return false;
  const size_t header = 2 + (ber[1] & 0x80 ? ber[1] & 0x7f : 0);
  return ber.size() > header && as_text(ber.subspan(header)).starts_with("\x02\x01\x03");
}

bool is_request(Bytes der) {
  const uint8_t* cursor = der.data();
  const bssl::UniquePtr<X509_REQ> request(d2i_X509_REQ(nullptr, &cursor, static_cast<long>(der.size())));
  ERR_clear_error();
  return request != nullptr;
}

tl::unexpected<std::string> damaged_certificate(std::string_view path) {
  return fail("a certificate in {} is damaged or cut short; copy the file again", path);
}

}  // namespace

Result<> Material::add(std::string_view contents, const KeySource& source) {
  const auto [blocks, damaged_line] = split_pem(contents);
  if (damaged_line != 0 && damage_.empty()) {
    damage_ = fmt::format(
        "the PEM block at line {} of {} is skipped, because its BEGIN or END line is damaged or missing; "
        "copy the file again",
        damaged_line, source.path);
  }
  if (blocks.empty()) return add_der(as_bytes(contents), source);
  for (const PemBlock& block : blocks) {
    if (Result<> added = add_block(block, source); !added) return added;
  }
  return {};
}

Result<> Material::add_block(const PemBlock& block, const KeySource& source) {
  const std::string_view label = block.label;
  if (label.ends_with("CERTIFICATE") || label == "PKCS7") {
    // Some authorities label a PKCS#7 bundle CERTIFICATE.
    const std::string der = block.decode().value_or("");
    if (!add_certificate(parse_certificate(as_bytes(der))) && !add_pkcs7(as_bytes(der))) {
      return damaged_certificate(source.path);
    }
  } else if (label.ends_with("PRIVATE KEY")) {
    add_key(decode_private_key(block, source));
  } else if (!block.complete && label.find('\n') == std::string_view::npos && block.base64.empty()) {
    return damaged_certificate(source.path);  // The file ends inside a BEGIN line.
  }
  saw_request_ |= label.ends_with("CERTIFICATE REQUEST");
  saw_public_key_ |= label.ends_with("PUBLIC KEY");
  return {};
}

Result<> Material::add_der(Bytes der, const KeySource& source) {
  if (as_text(der).starts_with("\xFE\xED\xFE\xED")) {
    return fail(
        "{0} is a Java keystore; convert it with `keytool -importkeystore -srckeystore {0} -destkeystore "
        "site.p12 -deststoretype pkcs12`",
        source.path);
  }
  if (is_pkcs12(der)) return add_pkcs12(der, source);
  if (add_pkcs7(der)) return {};
  CBS input, element;
  CBS_init(&input, der.data(), der.size());
  while (CBS_peek_asn1_tag(&input, CBS_ASN1_SEQUENCE)) {
    if (!CBS_get_asn1_element(&input, &element, CBS_ASN1_SEQUENCE)) {
      return fail("{} is damaged or cut short; copy it again", source.path);
    }
    const Bytes item(CBS_data(&element), CBS_len(&element));
    if (is_private_key(item)) {
      add_key(decode_private_key(item, source));
    } else if (!add_certificate(parse_certificate(item))) {
      saw_request_ |= is_request(item);
    }
  }
  return {};
}

Result<> Material::add_pkcs12(Bytes der, const KeySource& source) {
  CBS input;
  CBS_init(&input, der.data(), der.size());
  const bssl::UniquePtr<STACK_OF(X509)> found(sk_X509_new_null());
  EVP_PKEY* key = nullptr;
  ERR_clear_error();
  if (!PKCS12_get_key_and_certs(&key, found.get(), &input, source.passphrase.value_or("").c_str())) {
    return explain_key_failure(Container::kPkcs12, source);
  }
  if (key != nullptr) add_key(require_signing_key(KeyPtr(key), source));
  for (X509* certificate : found.get()) add_certificate(bssl::UpRef(certificate));
  return {};
}

bool Material::add_pkcs7(Bytes der) {
  CBS input;
  CBS_init(&input, der.data(), der.size());
  const bssl::UniquePtr<STACK_OF(X509)> found(sk_X509_new_null());
  const bool parsed = PKCS7_get_certificates(found.get(), &input);
  ERR_clear_error();
  for (X509* certificate : found.get()) add_certificate(bssl::UpRef(certificate));
  return parsed;
}

bool Material::add_certificate(X509Ptr certificate) {
  if (certificate == nullptr) return false;
  const auto same = [&](const X509Ptr& known) { return X509_cmp(known.get(), certificate.get()) == 0; };
  if (std::ranges::none_of(certificates_, same)) certificates_.push_back(std::move(certificate));
  return true;
}

void Material::add_key(Result<KeyPtr> key) {
  if (key) {
    keys_.push_back(std::move(*key));
  } else {
    key_problem_ = std::move(key.error());
  }
}

Result<> Material::require_certificate(std::string_view path) const {
  if (!certificates_.empty()) return {};
  if (!damage_.empty()) return tl::unexpected(damage_);
  if (saw_request_) {
    return fail("{} is a certificate signing request (CSR); name the certificate that was issued for it",
                path);
  }
  if (!keys_.empty() || !key_problem_.empty()) {
    return fail("{} holds no certificate, only a private key; name the certificate's file", path);
  }
  return fail("{} holds no certificate; name a PEM, DER, PKCS#7 or PKCS#12 file", path);
}

Result<> Material::require_key(std::string_view path) const {
  if (!keys_.empty()) return {};
  if (!key_problem_.empty()) return tl::unexpected(key_problem_);
  if (!damage_.empty()) return tl::unexpected(damage_);
  return fail("{} holds {}; name the private key's file as key", path,
              saw_public_key_ ? "a public key but no private key" : "no private key");
}

}  // namespace twostep::tls
