#include "tls/cert/credential.h"

#include <algorithm>

#include <fmt/format.h>
#include <openssl/ssl.h>

#include "base/host_map.h"
#include "tls/cert/chain.h"
#include "tls/cert/rsa_key.h"

namespace twostep::tls {

std::vector<FileStamp> CredentialFiles::stamps() const {
  std::vector<FileStamp> stamps;
  for (const std::string* path : {&cert, &key, &passphrase_file, &ocsp_file}) {
    if (!path->empty()) stamps.push_back(FileStamp::of(*path));
  }
  return stamps;
}

Credential::Credential(const CertificatePath& path, CredentialFiles files, std::vector<FileStamp> stamps)
    : key_(bssl::UpRef(path.key)),
      names_(subject_names(path.leaf())),
      not_before_(to_date(X509_get0_notBefore(path.leaf()))),
      not_after_(to_date(X509_get0_notAfter(path.leaf()))),
      responder_(responder_url(path.leaf())),
      files_(std::move(files)),
      stamps_(std::move(stamps)) {
  for (X509* certificate : path.sent) {
    chain_.push_back(encode_certificate(certificate));
    chain_start_ = std::max(chain_start_, to_date(X509_get0_notBefore(certificate)));
    chain_expiry_ = std::min(chain_expiry_, to_date(X509_get0_notAfter(certificate)));
  }
  if (chain_.size() > 1) {
    issuer_ = bssl::UpRef(chain_[1]);
  } else if (path.root != nullptr) {
    issuer_ = path.root == path.leaf() ? bssl::UpRef(chain_[0]) : encode_certificate(path.root);
  }
}

bool Credential::install(SSL* ssl, WallTime now, const SSL_PRIVATE_KEY_METHOD* signer) const {
  std::vector<CRYPTO_BUFFER*> chain(chain_.size());
  std::ranges::transform(chain_, chain.begin(), [](const auto& buffer) { return buffer.get(); });
  if (!SSL_set_chain_and_key(ssl, chain.data(), chain.size(), signer != nullptr ? nullptr : key_.get(),
                             signer))
    return false;
  const std::shared_ptr<const Staple> fresh = staple(now);
  return fresh == nullptr || SSL_set_ocsp_response(ssl, as_bytes(fresh->der).data(), fresh->der.size());
}

const crypto::RsaKey* Credential::rsa_key_for(const crypto::RsaKernel& kernel) const {
  const RSA* key = library_rsa_key();
  if (key == nullptr) return nullptr;
  if (const crypto::RsaKey* whole = three_prime_key_of(key)) return whole;
  if (&kernel == crypto::rsa_kernels().back()) return nullptr;
  std::call_once(rsa_key_made_, [&] { rsa_key_ = copy_two_prime_key(key); });
  return rsa_key_.get();
}

KeyType Credential::key_type() const {
  switch (EVP_PKEY_id(key_.get())) {
    case EVP_PKEY_EC: return KeyType::kEcdsa;
    case EVP_PKEY_ED25519: return KeyType::kEd25519;
    default: return KeyType::kRsa;
  }
}

uint16_t Credential::curve() const { return tls_curve(key_.get()); }

std::string Credential::key_name() const {
  switch (key_type()) {
    case KeyType::kEcdsa: return fmt::format("ECDSA {}", SSL_get_curve_name(curve()));
    case KeyType::kEd25519: return "Ed25519";
    case KeyType::kRsa: break;
  }
  return fmt::format("RSA {}", EVP_PKEY_bits(key_.get()));
}

bool Credential::covers(std::string_view host) const { return any_stands_for(names_, host); }

std::string Credential::describe() const {
  const std::string names = names_.empty() ? "no host name" : fmt::to_string(fmt::join(names_, ", "));
  return fmt::format("{} ({}, expires {})", names, key_name(), format_date(chain_expiry_));
}

std::shared_ptr<const Staple> Credential::staple(WallTime now) const {
  const std::scoped_lock lock(staple_mutex_);
  return staple_ != nullptr && to_date(now) < staple_->next_update ? staple_ : nullptr;
}

void Credential::set_staple(std::shared_ptr<const Staple> staple) const {
  const std::scoped_lock lock(staple_mutex_);
  staple_.swap(staple);
}

Bytes Credential::issuer() const { return issuer_ == nullptr ? Bytes() : bytes_of(issuer_.get()); }

}  // namespace twostep::tls
