// How a `Credential` comes from its files.

#include <algorithm>

#include <openssl/x509v3.h>

#include "base/file.h"
#include "tls/cert/chain.h"
#include "tls/cert/credential.h"
#include "tls/cert/material.h"
#include "tls/cert/ocsp.h"

namespace twostep::tls {
namespace {

constexpr size_t kMaxFileSize = 1 << 20;

/// The first line, as with `openssl -passin file:`. Spaces count.
Result<std::optional<std::string>> read_passphrase(const std::string& path) {
  if (path.empty()) return std::nullopt;
  return read_text_file(path, kMaxFileSize).map([](const std::string& text) {
    return std::optional(text.substr(0, text.find_first_of("\r\n")));
  });
}

Result<Material> read_material(const CredentialFiles& files) {
  const Result<std::optional<std::string>> passphrase = read_passphrase(files.passphrase_file);
  if (!passphrase) return tl::unexpected(passphrase.error());
  Material material;
  const auto add = [&](const std::string& path) {
    return read_file(path, kMaxFileSize).and_then([&](const std::string& contents) {
      return material.add(contents, {path, *passphrase, files.role});
    });
  };
  Result<> added = add(files.cert);
  if (added && !files.key.empty() && files.key != files.cert) added = add(files.key);
  if (!added) return tl::unexpected(added.error());
  return material;
}

Result<CertificatePath> require_path(const Material& material, const CredentialFiles& files, Date now) {
  const std::string& cert = files.cert;
  const std::string& key = files.key.empty() ? cert : files.key;
  const Result<> present =
      material.require_certificate(cert).and_then([&] { return material.require_key(key, files.role); });
  if (!present) return tl::unexpected(present.error());
  const std::optional<CertificatePath> path = find_path(material, now);
  if (!path) {
    if (const Result<> read = material.require_all_read(); !read) return tl::unexpected(read.error());
    return explain_missing_path(material, cert, key, now);
  }
  // BoringSSL would refuse this one at every handshake.
  if (EVP_PKEY_id(path->key) == EVP_PKEY_EC && !(X509_get_key_usage(path->leaf()) & KU_DIGITAL_SIGNATURE)) {
    return fail(
        "the key usage of the certificate in {} forbids signing; have it reissued with digitalSignature",
        cert);
  }
  return *path;
}

/// A site is better served without a staple than not at all, so a bad response is only a warning.
void staple_from_file(const Credential& credential, WallTime now, std::vector<std::string>& warnings) {
  const std::string& path = credential.files().ocsp_file;
  if (credential.issuer().empty()) {
    warnings.push_back(fmt::format(
        "the signature of the OCSP response in {} cannot be checked; append the issuer's certificate to {}",
        path, credential.files().cert));
  }
  const Result<std::string> der = read_file(path, kMaxOcspResponse);
  const OcspVerdict verdict =
      der ? check_ocsp_response(credential, as_bytes(*der), now) : OcspVerdict{.problem = der.error()};
  if (verdict.is_decisive()) credential.set_staple(verdict.staple);
  if (verdict.staple == nullptr) {
    warnings.push_back(fmt::format("the OCSP response in {} is not stapled: {}", path, verdict.problem));
  }
}

}  // namespace

Result<CredentialPtr> Credential::load(const CredentialFiles& files, WallTime now,
                                       std::vector<std::string>& warnings) {
  return load(files, nullptr, now, warnings);
}

Result<CredentialPtr> Credential::load(const CredentialFiles& files, const Credential* previous, WallTime now,
                                       std::vector<std::string>& warnings) {
  // Stamped first, so that a write during the read counts as one more change.
  std::vector<FileStamp> stamps = files.stamps();
  const Result<Material> material = read_material(files);
  if (!material) return tl::unexpected(material.error());
  const Result<CertificatePath> path = require_path(*material, files, to_date(now));
  if (!path) return tl::unexpected(path.error());

  if (!material->damage().empty()) warnings.push_back(material->damage());
  if (files.role != FileRole::kManaged) review_path(*path, *material, files.cert, to_date(now), warnings);
  auto credential = std::make_shared<const Credential>(*path, files, std::move(stamps));
  if (previous != nullptr && std::ranges::equal(previous->leaf(), credential->leaf())) {
    credential->set_staple(previous->staple(now));
  }
  if (!files.ocsp_file.empty()) staple_from_file(*credential, now, warnings);
  return credential;
}

Result<CredentialPtr> Credential::from_pem(std::string_view pem) {
  constexpr std::string_view kName = "the PEM text";
  Material material;
  return material.add(pem, {kName})
      .and_then(
          [&] { return require_path(material, {.cert = std::string(kName)}, to_date(WallClock::now())); })
      .map([](const CertificatePath& path) {
        return std::make_shared<const Credential>(path, CredentialFiles{}, std::vector<FileStamp>{});
      });
}

Result<CredentialPtr> Credential::renewed(WallTime now, std::vector<std::string>& warnings) const {
  if (files_.stamps() == stamps_) return nullptr;
  Result<CredentialPtr> next = load(files_, this, now, warnings);
  if (!next) return next;
  const Credential& fresh = **next;
  if (valid_at(now) && !fresh.valid_at(now)) {
    return fail("the certificate now in {} is valid only from {} to {}", files_.cert,
                format_date(fresh.not_before_), format_date(fresh.not_after_));
  }
  return next;
}

}  // namespace twostep::tls
