#include "tls/cert/ca_bundle.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include <openssl/err.h>
#include <openssl/sha.h>

#include "base/file.h"
#include "base/file_stamp.h"
#include "base/log.h"
#include "tls/cert/material.h"
#include "tls/cert/signature.h"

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

std::vector<X509*> find_namesakes(const std::vector<X509Ptr>& certificates) {
  std::map<uint64_t, size_t> uses;  // A collision does no harm.
  for (const X509Ptr& certificate : certificates) ++uses[X509_subject_name_hash(certificate.get())];
  std::vector<X509*> namesakes;
  for (const X509Ptr& certificate : certificates) {
    if (uses[X509_subject_name_hash(certificate.get())] > 1) namesakes.push_back(certificate.get());
  }
  return namesakes;
}

}  // namespace

Result<std::shared_ptr<const CaBundle>> CaBundle::load(const std::string& path) {
  const FileWatch file(path, kMaxBundleSize);
  return file.read().and_then([&](const std::string& text) { return parse(text, path, file); });
}

Result<std::shared_ptr<const CaBundle>> CaBundle::load_system() {
  const auto load_once = [](const char* path) {
    return read_file(path, kMaxBundleSize).and_then([&](const std::string& text) {
      return parse(text, path, {});
    });
  };
  if (const char* path = std::getenv("SSL_CERT_FILE"); path != nullptr && *path != '\0')
    return load_once(path);
  for (const char* path : kSystemBundles) {
    if (FileStamp::of(path).exists()) return load_once(path);
  }
  return fail(
      "this system has no bundle of trusted authorities; install ca-certificates, or name a file as ca");
}

Result<std::shared_ptr<const CaBundle>> CaBundle::parse(std::string_view contents, std::string_view path,
                                                        const FileWatch& file) {
  Material material;
  const Result<> found = material.add(contents, {.path = path, .role = FileRole::kAuthorities}).and_then([&] {
    return material.require_certificate(path);
  });
  if (!found) return tl::unexpected(found.error());

  auto bundle = std::make_shared<CaBundle>();
  bundle->file_ = file;
  bundle->store_.reset(X509_STORE_new());
  X509_STORE_set_flags(bundle->store(), X509_V_FLAG_PARTIAL_CHAIN);
  std::set<std::string_view> seen;
  for (const X509Ptr& certificate : material.certificates()) {
    if (!X509_STORE_add_cert(bundle->store(), certificate.get())) return fail("cannot load {}", path);
    bundle->certificates_.push_back(bssl::UpRef(certificate));
    const Bytes subject = bytes_of(X509_get_subject_name(certificate.get()));
    if (seen.insert(as_text(subject)).second) {
      bundle->subjects_.emplace_back(CRYPTO_BUFFER_new(subject.data(), subject.size(), nullptr));
    }
  }
  bundle->namesakes_ = find_namesakes(bundle->certificates_);
  bundle->damage_ = material.damage();
  bundle->digest_ = digest_of(material.certificates());
  return bundle;
}

std::shared_ptr<const CaBundle> CaBundle::renewed(FileWatch& file) const {
  std::shared_ptr<const CaBundle> fresh;
  file.poll([&](std::string_view contents) -> Result<> {
    const auto parsed = parse(contents, file.path(), file);
    if (!parsed) return tl::unexpected(parsed.error());
    if (!(*parsed)->damage().empty()) return tl::unexpected((*parsed)->damage());
    if ((*parsed)->digest() != digest_) fresh = *parsed;
    return {};
  });
  return fresh;
}

X509* CaBundle::issuer_of(X509* certificate) const {
  const auto issuer = std::ranges::find_if(certificates_, [&](const X509Ptr& candidate) {
    return X509_NAME_cmp(X509_get_subject_name(candidate.get()), X509_get_issuer_name(certificate)) == 0 &&
           is_signed_by(certificate, candidate.get());
  });
  return issuer != certificates_.end() ? issuer->get() : nullptr;
}

bool CaBundle::verify(X509_STORE_CTX* check, WallTime now) const {
  bssl::UniquePtr<STACK_OF(X509)> order;
  if (!namesakes_.empty()) {
    order.reset(sk_X509_new_null());
    const auto add = [&](X509* certificate) { bssl::PushToStack(order.get(), bssl::UpRef(certificate)); };
    // A self-signed peer is trusted only if it is itself the first to fit.
    for (X509* namesake : namesakes_) {
      if (X509_cmp(namesake, X509_STORE_CTX_get0_cert(check)) == 0) add(namesake);
    }
    for (X509* namesake : namesakes_) {
      if (is_valid_at(namesake, to_date(now))) add(namesake);
    }
    for (const X509Ptr& certificate : certificates_) add(certificate.get());
    X509_STORE_CTX_trusted_stack(check, order.get());
  }
  const bool verified = X509_verify_cert(check) == 1;
  ERR_clear_error();  // Or a detail from here would pass for the handshake's own error.
  return verified;
}

bssl::UniquePtr<STACK_OF(CRYPTO_BUFFER)> CaBundle::subjects() const {
  bssl::UniquePtr<STACK_OF(CRYPTO_BUFFER)> list(sk_CRYPTO_BUFFER_new_null());
  for (const auto& subject : subjects_) bssl::PushToStack(list.get(), bssl::UpRef(subject));
  return list;
}

void log_renewal(const CaBundle& fresh) {
  log::info("authorities reloaded",
            {{"file", fresh.file().path()}, {"certificates", uint64_t{fresh.certificates().size()}}});
}

}  // namespace twostep::tls
