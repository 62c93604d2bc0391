#include "tls/server/rsa_signer.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include <openssl/rsa.h>

#include "base/log.h"

namespace twostep::tls {
namespace {

std::atomic<const crypto::RsaKernel*> faulty_kernel = nullptr;
std::atomic<uint64_t> fault_count = 0;

thread_local RsaSigner* standing_by = nullptr;

void report_fault(const crypto::RsaKernel& kernel) {
  const bool is_first = fault_count++ == 0;
  // BoringSSL's kernel is the last resort, and must not take the place of one that has been turned off.
  const bool is_turned_off =
      &kernel != crypto::rsa_kernels().back() && faulty_kernel.exchange(&kernel) != &kernel;
  if (!is_first && !is_turned_off) return;
  log::error(
      "an RSA signature was wrong and was not sent; BoringSSL signs until a restart. Test this machine's "
      "memory and CPU, and if they are sound, report it",
      {{"kernel", name(kernel)}});
}

/// RFC 8017 §9.2. BoringSSL makes the DigestInfo, but keeps the rest of this padding to itself.
bool pad_for_pkcs1(std::vector<uint8_t>& padded, const EVP_MD* hash, Bytes digest) {
  constexpr size_t kLeastPadding = 11;
  uint8_t* info = nullptr;
  size_t size = 0;
  int is_allocated = 0;
  if (!RSA_add_pkcs1_prefix(&info, &size, &is_allocated, EVP_MD_type(hash), digest.data(), digest.size()))
    return false;
  const bssl::UniquePtr<uint8_t> owner(is_allocated != 0 ? info : nullptr);
  if (padded.size() < size + kLeastPadding) return false;
  std::ranges::fill(padded, 0xff);
  padded[0] = padded[padded.size() - size - 1] = 0;
  padded[1] = 1;
  std::ranges::copy_backward(Bytes(info, size), padded.end());
  return true;
}

}  // namespace

const crypto::RsaKernel& trusted_rsa_kernel(const crypto::RsaKernel& chosen) {
  return &chosen == faulty_kernel ? *crypto::rsa_kernels().back() : chosen;
}

uint64_t rsa_faults() { return fault_count; }

std::unique_ptr<RsaSigner> RsaSigner::create(const Credential& credential, const crypto::RsaKernel& chosen) {
  const crypto::RsaKernel& kernel = trusted_rsa_kernel(chosen);
  const crypto::RsaKey* key = credential.rsa_key_for(kernel);
  return key != nullptr ? std::make_unique<RsaSigner>(credential, kernel, *key) : nullptr;
}

RsaSigner::~RsaSigner() {
  if (standing_by == this) standing_by = nullptr;
}

bool RsaSigner::prepare(uint16_t algorithm, Bytes message) {
  constexpr int kSaltAsLongAsDigest = -1;  // RFC 8446 §4.2.3.
  const EVP_MD* hash = SSL_get_signature_algorithm_digest(algorithm);
  uint8_t digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  padded_.resize(key_.size());
  signature_.resize(key_.size());
  if (hash == nullptr || !EVP_Digest(message.data(), message.size(), digest, &size, hash, nullptr))
    return false;
  if (!SSL_is_signature_algorithm_rsa_pss(algorithm)) return pad_for_pkcs1(padded_, hash, {digest, size});
  return RSA_padding_add_PKCS1_PSS_mgf1(credential_.library_rsa_key(), padded_.data(), digest, hash, hash,
                                        kSaltAsLongAsDigest);
}

bool RsaSigner::wants_company() const { return standing_by == nullptr && key_.leaves_room_in(kernel_); }

void RsaSigner::stand_by() { standing_by = this; }

Bytes RsaSigner::finish() {
  if (is_finished_) return signature_;
  std::vector<RsaSigner*> signers = {this};
  if (RsaSigner* other = std::exchange(standing_by, nullptr); other != nullptr && other != this)
    signers.push_back(other);
  std::vector<crypto::RsaSigning> signings(signers.size());
  std::ranges::transform(signers, signings.begin(), [](RsaSigner* signer) {
    return crypto::RsaSigning{&signer->key_, signer->padded_, signer->signature_};
  });
  const crypto::RsaKernel& kernel = trusted_rsa_kernel(kernel_);
  sign(kernel, signings);
  for (size_t i = 0; i < signers.size(); ++i) signers[i]->accept(signings[i], kernel);
  return signature_;
}

void RsaSigner::accept(const crypto::RsaSigning& signing, const crypto::RsaKernel& kernel) {
  is_finished_ = true;
  if (signing.succeeded) return;
  // BoringSSL checks its own signatures too. If that fails as well, the key is to blame and not the kernel.
  size_t size = 0;
  if (RSA_sign_raw(credential_.library_rsa_key(), &size, signature_.data(), signature_.size(), padded_.data(),
                   padded_.size(), RSA_NO_PADDING)) {
    return report_fault(kernel);
  }
  signature_.clear();
}

}  // namespace twostep::tls
