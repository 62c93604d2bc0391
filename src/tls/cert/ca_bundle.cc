#include "tls/cert/ca_bundle.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include <openssl/sha.h>

#include "base/file.h"
#include "tls/cert/file_stamp.h"
#include "tls/cert/material.h"

namespace twostep::tls {
namespace {

constexpr size_t kMaxBundleSize = 16 << 20;

/// Debian and Alpine; Red Hat; SUSE.
constexpr std::array kSystemBundles = {"/etc/ssl/certs/ca-certificates.crt",
                                       "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"};

CaBundle::Digest digest_of(const std::vector<X509Ptr>& certificates) {
  std::set<std::string> sorted;
  for (const X509Ptr& certificate : certificates) {
    sorted.emplace(as_text(bytes_of(encode_certificate(certificate.get()).get())));
  }
  SHA256_CTX hash;
  SHA256_Init(&hash);
  for (const std::string& der : sorted) SHA256_Update(&hash, der.data(), der.size());
  CaBundle::Digest digest;
  SHA256_Final(digest.data(), &hash);
  return digest;
}

}  // namespace

Result<std::shared_ptr<const CaBundle>> CaBundle::load(const std::string& path) {
  return read_file(path, kMaxBundleSize).and_then([&](const std::string& text) { return parse(text, path); });
}

Result<std::shared_ptr<const CaBundle>> CaBundle::load_system() {
  if (const char* path = std::getenv("SSL_CERT_FILE"); path != nullptr && *path != '\0') return load(path);
  for (const char* path : kSystemBundles) {
    if (FileStamp::of(path).exists()) return load(path);
  }
  return fail(
      "this system has no bundle of trusted authorities; install ca-certificates, or name a file as ca");
}

Result<std::shared_ptr<const CaBundle>> CaBundle::from_pem(std::string_view pem) {
  return parse(pem, "the PEM text");
}

Result<std::shared_ptr<const CaBundle>> CaBundle::parse(std::string_view contents, std::string_view path) {
  Material material;
  const Result<> found =
      material.add(contents, {path}).and_then([&] { return material.require_certificate(path); });
  if (!found) return tl::unexpected(found.error());

  auto bundle = std::make_shared<CaBundle>();
  bundle->store_.reset(X509_STORE_new());
  X509_STORE_set_flags(bundle->store(), X509_V_FLAG_PARTIAL_CHAIN);
  std::set<std::string_view> seen;
  for (const X509Ptr& certificate : material.certificates()) {
    if (!X509_STORE_add_cert(bundle->store(), certificate.get())) return fail("cannot load {}", path);
    const Bytes subject = bytes_of(X509_get_subject_name(certificate.get()));
    if (seen.insert(as_text(subject)).second) {
      bundle->subjects_.emplace_back(CRYPTO_BUFFER_new(subject.data(), subject.size(), nullptr));
    }
  }
  bundle->digest_ = digest_of(material.certificates());
  return bundle;
}

bssl::UniquePtr<STACK_OF(CRYPTO_BUFFER)> CaBundle::subjects() const {
  bssl::UniquePtr<STACK_OF(CRYPTO_BUFFER)> list(sk_CRYPTO_BUFFER_new_null());
  for (const auto& subject : subjects_) bssl::PushToStack(list.get(), bssl::UpRef(subject));
  return list;
}

}  // namespace twostep::tls
