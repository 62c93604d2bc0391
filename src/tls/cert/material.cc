#include "tls/cert/material.h"

#include <algorithm>
#include <tuple>

#include <openssl/bytestring.h>
#include <openssl/err.h>
#include <openssl/pkcs7.h>
#include <openssl/pkcs8.h>

#include "tls/cert/remedy.h"

namespace twostep::tls {
namespace {

/// RFC 7292 §4: a SEQUENCE that starts with version 3. Windows and Java write BER, which CBS refuses.
bool is_pkcs12(Bytes ber) {
  if (ber.size() < 2 || ber[0] != 0x30) return false;
  const size_t header = 2 + (ber[1] & 0x80 ? ber[1] & 0x7f : 0);
  return ber.size() > header && as_text(ber.subspan(header)).starts_with("\x02\x01\x03");
}

/// JKS and JCEKS.
bool is_java_keystore(Bytes file) {
  return as_text(file).starts_with("\xFE\xED\xFE\xED") || as_text(file).starts_with("\xCE\xCE\xCE\xCE");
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
  if (blocks.empty()) {
    Result<> added = add_der(as_bytes(contents), source);
    if (damaged_line == 0 && inventory(source).contents.empty()) look_under_base64(contents, source);
    return added;
  }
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
    if (!add_certificate(parse_certificate(as_bytes(der)), source) && !add_pkcs7(as_bytes(der), source)) {
      return damaged_certificate(source.path);
    }
  } else if (label.ends_with("PRIVATE KEY")) {
    add_key(decode_private_key(block, source), source);
  } else if (label == "PKCS12") {
    const Result<> added = add_pkcs12(as_bytes(block.decode().value_or("")), Container::kPemPkcs12, source);
    if (!added && unopened_.empty()) unopened_ = added.error();
  } else if (!block.complete && label.find('\n') == std::string_view::npos && block.base64.empty()) {
    return damaged_certificate(source.path);  // The file ends inside a BEGIN line.
  }
  if (label.ends_with("CERTIFICATE REQUEST")) note(Content::kRequest, source);
  if (label.ends_with("PUBLIC KEY")) note(Content::kPublicKey, source);
  return {};
}

Result<> Material::add_der(Bytes der, const KeySource& source) {
  if (is_java_keystore(der)) {
    note(Content::kJavaKeystore, source);
    return fail("{} is a Java keystore; {}", source.path,
                remedy::convert_java_keystore(source.path, source.role));
  }
  if (is_pkcs12(der)) return add_pkcs12(der, Container::kPkcs12, source);
  if (add_pkcs7(der, source)) return {};
  CBS input, element;
  CBS_init(&input, der.data(), der.size());
  while (CBS_peek_asn1_tag(&input, CBS_ASN1_SEQUENCE)) {
    if (!CBS_get_asn1_element(&input, &element, CBS_ASN1_SEQUENCE)) {
      return fail("{} is damaged or cut short; copy it again", source.path);
    }
    const Bytes item = bytes_of(element);
    if (is_private_key(item)) {
      add_key(decode_private_key(item, source), source);
    } else if (!add_certificate(parse_certificate(item), source) && is_request(item)) {
      note(Content::kRequest, source);
    }
  }
  return {};
}

Result<> Material::add_pkcs12(Bytes der, Container container, const KeySource& source) {
  note(Content::kPkcs12, source);
  CBS input;
  CBS_init(&input, der.data(), der.size());
  const bssl::UniquePtr<STACK_OF(X509)> found(sk_X509_new_null());
  EVP_PKEY* key = nullptr;
  ERR_clear_error();
  if (!PKCS12_get_key_and_certs(&key, found.get(), &input, source.passphrase.value_or("").c_str())) {
    return explain_key_failure(container, source);
  }
  if (key != nullptr) add_key(require_signing_key(KeyPtr(key), source), source);
  for (X509* certificate : found.get()) add_certificate(bssl::UpRef(certificate), source);
  return {};
}

bool Material::add_pkcs7(Bytes der, const KeySource& source) {
  CBS input;
  CBS_init(&input, der.data(), der.size());
  const bssl::UniquePtr<STACK_OF(X509)> found(sk_X509_new_null());
  const bool parsed = PKCS7_get_certificates(found.get(), &input);
  ERR_clear_error();
  for (X509* certificate : found.get()) add_certificate(bssl::UpRef(certificate), source);
  return parsed;
}

bool Material::add_certificate(X509Ptr certificate, const KeySource& source) {
  if (certificate == nullptr) return false;
  note(Content::kCertificate, source);
  const auto same = [&](const X509Ptr& known) { return X509_cmp(known.get(), certificate.get()) == 0; };
  if (std::ranges::none_of(certificates_, same)) certificates_.push_back(std::move(certificate));
  return true;
}

void Material::add_key(Result<KeyPtr> key, const KeySource& source) {
  note(Content::kPrivateKey, source);
  if (key) {
    keys_.push_back(std::move(*key));
  } else {
    key_problem_ = std::move(key.error());
  }
}

void Material::look_under_base64(std::string_view contents, const KeySource& source) {
  const std::string decoded = decode_loose_base64(contents);
  if (decoded.empty()) return;
  Material inner;
  std::ignore = inner.add(decoded, source);  // Any fault in it is reported once the file is decoded.
  Inventory& found = inventory(source) = inner.inventory(source);
  ++found.base64_layers;
  if (found.contents.empty() || !unopened_.empty()) return;
  const bool is_public = found.contents == std::set{Content::kCertificate};
  unopened_ =
      fmt::format("{} seems to hold {} in Base64; {}", source.path, found.describe(),
                  remedy::decode_base64(source.path, found.base64_layers,
                                        is_public ? remedy::Secrecy::kPublic : remedy::Secrecy::kSecret));
}

std::string Material::Inventory::describe() const {
  // In the order of `Content`.
  constexpr std::string_view kNames[] = {"a certificate",  "a private key",
                                         "a public key",   "a certificate signing request",
                                         "a PKCS#12 file", "a Java keystore"};
  const auto name = [&](Content content) { return kNames[static_cast<size_t>(content)]; };
  // What is inside depends on the passphrase.
  if (contents.contains(Content::kPkcs12)) return std::string(name(Content::kPkcs12));
  std::string text;
  for (const Content content : contents) {
    text.append(text.empty() ? "" : " and ").append(name(content));
  }
  return text;
}

bool Material::holds(std::string_view path, Content content) const {
  const auto found = inventories_.find(path);
  return found != inventories_.end() && found->second.contents.contains(content);
}

Result<> Material::require_certificate(std::string_view path) const {
  if (!certificates_.empty()) return {};
  if (!unopened_.empty()) return tl::unexpected(unopened_);
  if (!damage_.empty()) return tl::unexpected(damage_);
  if (holds(path, Content::kRequest)) {
    return fail("{} is a certificate signing request (CSR); name the certificate that was issued for it",
                path);
  }
  for (const Content content : {Content::kPrivateKey, Content::kPublicKey}) {
    if (!holds(path, content)) continue;
    return fail("{} holds no certificate, only {}; name the certificate's file", path,
                Inventory{{content}}.describe());
  }
  return fail("{} holds no certificate; name a PEM, DER, PKCS#7 or PKCS#12 file", path);
}

Result<> Material::require_key(std::string_view path, FileRole role) const {
  if (!keys_.empty()) return {};
  if (Result<> read = require_all_read(); !read) return read;
  return fail("{} holds {}; {}", path,
              holds(path, Content::kPublicKey) ? "a public key but no private key" : "no private key",
              role == FileRole::kDirectorySite ? "append the private key to it"
                                               : "name the private key's file as key");
}

Result<> Material::require_all_read() const {
  for (const std::string* problem : {&unopened_, &key_problem_, &damage_}) {
    if (!problem->empty()) return tl::unexpected(*problem);
  }
  return {};
}

}  // namespace twostep::tls
