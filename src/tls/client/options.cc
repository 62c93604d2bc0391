#include "tls/client/options.h"

#include <algorithm>

#include "tls/cert/ca_bundle.h"
#include "tls/cert/credential.h"

namespace twostep::tls {
namespace {

bool same_contents(const CaBundle* a, const CaBundle* b) {
  return a == b || (a != nullptr && b != nullptr && a->digest() == b->digest());
}

bool same_contents(const Credential* a, const Credential* b) {
  return a == b || (a != nullptr && b != nullptr && a->files() == b->files() &&
                    std::ranges::equal(a->leaf(), b->leaf()));
}

}  // namespace

bool ClientOptions::operator==(const ClientOptions& other) const {
  // Naming every member makes a new one an error here.
  const auto& [other_ca, other_name, other_verify, other_credential, other_alpn, other_ciphers] = other;
  return same_contents(ca.get(), other_ca.get()) && server_name == other_name && verify == other_verify &&
         same_contents(credential.get(), other_credential.get()) && alpn == other_alpn &&
         ciphers == other_ciphers;
}

}  // namespace twostep::tls
