#pragma once

#include <string>

#include <gtest/gtest.h>
#include <openssl/mem.h>

#include "tls/cert/material.h"
#include "tls/cert/self_signed.h"

namespace twostep::tls {

/// A revocation list in DER, made by BoringSSL, in which `authority` revokes the certificates in `revoked`.
/// It is good for a week.
inline std::string make_crl(const PemPair& authority, const std::string& revoked = "",
                            WallTime issued = WallClock::now()) {
  Material signer, listed;
  EXPECT_TRUE(signer.add(authority.cert + authority.key, {"authority"}) && listed.add(revoked, {"revoked"}));
  const auto time = [](WallTime at) {
    return bssl::UniquePtr<ASN1_TIME>(ASN1_TIME_set(nullptr, WallClock::to_time_t(at)));
  };
  const bssl::UniquePtr<X509_CRL> list(X509_CRL_new());
  for (const X509Ptr& certificate : listed.certificates()) {
    X509_REVOKED* entry = X509_REVOKED_new();
    EXPECT_TRUE(X509_REVOKED_set_serialNumber(entry, X509_get0_serialNumber(certificate.get())) &&
                X509_REVOKED_set_revocationDate(entry, time(issued).get()) &&
                X509_CRL_add0_revoked(list.get(), entry));
  }
  EXPECT_TRUE(X509_CRL_set_issuer_name(list.get(), X509_get_subject_name(signer.certificates()[0].get())) &&
              X509_CRL_set1_lastUpdate(list.get(), time(issued).get()) &&
              X509_CRL_set1_nextUpdate(list.get(), time(issued + std::chrono::days(7)).get()) &&
              X509_CRL_sign(list.get(), signer.keys()[0].get(), EVP_sha256()));
  uint8_t* der = nullptr;
  const int size = i2d_X509_CRL(list.get(), &der);
  const bssl::UniquePtr<uint8_t> owner(der);
  return std::string(as_text({der, static_cast<size_t>(size)}));
}

}  // namespace twostep::tls
