#include "tls/cert/chain.h"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "tls/cert/remedy.h"
#include "tls/cert/signature.h"

namespace twostep::tls {
namespace {

constexpr std::chrono::days kExpiryNotice(14);
constexpr int kMinRsaBits = 2048;

bool holds(const std::vector<X509*>& certificates, const X509* certificate) {
  return std::ranges::count(certificates, certificate) > 0;
}

EVP_PKEY* key_for(X509* certificate, const Material& material) {
  const KeyPtr public_key(X509_get_pubkey(certificate));
  const auto found = std::ranges::find_if(material.keys(), [&](const KeyPtr& key) {
    return public_key != nullptr && EVP_PKEY_cmp(public_key.get(), key.get()) == 1;
  });
  ERR_clear_error();
  return found == material.keys().end() ? nullptr : found->get();
}

/// A renewal that kept its key may sit beside the certificate that it replaces.
auto leaf_rank(X509* certificate, Date now) {
  const bool authority = (X509_get_extension_flags(certificate) & EXFLAG_CA) != 0;
  return std::tuple(!authority, is_valid_at(certificate, now), to_date(X509_get0_notAfter(certificate)));
}

X509* find_issuer(const std::vector<X509*>& sent, const Material& material, Date now) {
  std::vector<X509*> issuers;
  for (const X509Ptr& candidate : material.certificates()) {
    if (!holds(sent, candidate.get()) && X509_check_issued(candidate.get(), sent.back()) == X509_V_OK) {
      issuers.push_back(candidate.get());
    }
  }
  if (issuers.empty()) return nullptr;
  // Signatures are slow to check, so they only settle a tie. A cross-signed root was put there for the
  // clients that lack the root itself.
  return std::ranges::max(issuers, {}, [&](X509* issuer) {
    return std::tuple(issuers.size() == 1 || is_signed_by(sent.back(), issuer), is_valid_at(issuer, now),
                      !is_root(issuer));
  });
}

std::optional<std::string> review_dates(const X509* certificate, Date now) {
  const Date start = to_date(X509_get0_notBefore(certificate));
  const Date end = to_date(X509_get0_notAfter(certificate));
  if (now > end) return fmt::format("expired on {}; renew it", format_date(end));
  if (now < start) return fmt::format("is not valid until {}; check the clock", format_date(start));
  if (end - now < kExpiryNotice) return fmt::format("expires soon, on {}; renew it", format_date(end));
  return std::nullopt;
}

}  // namespace

std::optional<CertificatePath> find_path(const Material& material, Date now) {
  std::vector<X509*> leaves;
  for (const X509Ptr& certificate : material.certificates()) {
    if (key_for(certificate.get(), material) != nullptr) leaves.push_back(certificate.get());
  }
  if (leaves.empty()) return std::nullopt;
  X509* leaf = std::ranges::max(leaves, {}, [now](X509* certificate) { return leaf_rank(certificate, now); });

  CertificatePath path{.key = key_for(leaf, material), .sent = {leaf}};
  X509* next = is_root(leaf) ? leaf : find_issuer(path.sent, material, now);
  while (next != nullptr && !is_root(next)) {
    path.sent.push_back(next);
    next = find_issuer(path.sent, material, now);
  }
  path.root = next;
  return path;
}

tl::unexpected<std::string> explain_missing_path(const Material& material, std::string_view cert,
                                                 std::string_view key, Date now) {
  const auto rank = [now](const X509Ptr& certificate) { return leaf_rank(certificate.get(), now); };
  X509* leaf = std::ranges::max_element(material.certificates(), {}, rank)->get();
  if (key_algorithm(leaf) == KeyAlgorithm::kExplicitCurve) {
    return fail(
        "the certificate in {} has explicit curve parameters in place of a curve's name, which RFC 5480 "
        "forbids and BoringSSL cannot serve; {}",
        cert, remedy::name_the_curve(key));
  }
  const KeyPtr public_key(X509_get_pubkey(leaf));
  ERR_clear_error();
  if (public_key == nullptr) return unsupported_key(cert);
  return fail(
      "the private key in {} does not match the certificate in {}; name the key that it was issued for", key,
      cert);
}

void review_path(const CertificatePath& path, const Material& material, std::string_view file, Date now,
                 std::vector<std::string>& warnings) {
  const auto warn = [&](X509* certificate, std::string_view problem) {
    warnings.push_back(fmt::format("the certificate {} in {} {}",
                                   display_name(X509_get_subject_name(certificate)), file, problem));
  };
  for (X509* certificate : path.sent) {
    if (const auto problem = review_dates(certificate, now)) warn(certificate, *problem);
  }
  if (path.issuer() == nullptr) {
    warn(path.leaf(),
         fmt::format("comes without its issuer {}, so an intermediate may be missing; append the "
                     "issuer's certificate (certbot's fullchain.pem has it)",
                     display_name(X509_get_issuer_name(path.leaf()))));
  }
  for (const X509Ptr& other : material.certificates()) {
    if (holds(path.sent, other.get()) || is_root(other.get())) continue;
    warn(other.get(), "is not part of the chain and is not sent; remove it, or add the missing intermediate");
  }
  if (EVP_PKEY_id(path.key) == EVP_PKEY_RSA && EVP_PKEY_bits(path.key) < kMinRsaBits) {
    warn(path.leaf(), fmt::format("has an RSA key of {} bits, which most clients refuse; use at least {}",
                                  EVP_PKEY_bits(path.key), kMinRsaBits));
  }
}

}  // namespace twostep::tls
