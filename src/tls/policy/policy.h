#pragma once

#include <memory>
#include <optional>

#include "tls/policy/cipher_list.h"
#include "tls/policy/suite.h"

namespace twostep::tls {

class ClientTrust;

struct ClientAuth {
  std::shared_ptr<ClientTrust> trust;
  bool required = true;  // Otherwise a client may send no certificate, but never a bad one.
};

/// The rules that a handshake for one host name must meet.
struct Policy {
  Version min_version = Version::kTls12;
  CipherList ciphers = CipherList::defaults(Version::kTls12);
  CipherList ciphers_tls13 = CipherList::defaults(Version::kTls13);
  std::optional<ClientAuth> client_auth;

  const CipherList& ciphers_for(Version version) const {
    return version == Version::kTls13 ? ciphers_tls13 : ciphers;
  }

  bool allows(const Suite& suite) const {
    return suite.version() >= min_version && ciphers_for(suite.version()).contains(suite);
  }
};

}  // namespace twostep::tls
