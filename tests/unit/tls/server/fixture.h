#pragma once

#include <string>
#include <utility>
#include <vector>

#include "tls/cert/await.h"
#include "tls/cert/self_signed.h"
#include "tls/cert/store.h"
#include "tls/server/context.h"
#include "tls/ticket/keys.h"

namespace twostep::tls::fixture {

inline CredentialPtr load(const PemPair& pem) { return Credential::from_pem(pem.cert + pem.key).value(); }

inline const CredentialPtr& ecdsa() {
  static const CredentialPtr kCredential = load(make_self_signed({.names = {"*.example.test"}}));
  return kCredential;
}

inline const CredentialPtr& rsa() {
  static const CredentialPtr kCredential =
      load(make_self_signed({.names = {"*.example.test"}, .key_type = KeyType::kRsa}));
  return kCredential;
}

/// The defaults of an HTTP listener on a CPU with AES. All share their ticket keys, as a fleet does.
inline ServerOptions options_with(std::vector<CredentialPtr> credentials = {ecdsa()},
                                  const std::string& directory = "") {
  static const std::shared_ptr<TicketKeys> kTicketKeys = TicketKeys::create({}).value();
  ServerOptions options;
  options.certificates = store_of(std::move(credentials), directory);
  options.ticket_keys = kTicketKeys;
  options.alpn = Alpn::http();
  options.has_aes_instructions = true;
  return options;
}

inline std::shared_ptr<const ServerContext> serve(ServerOptions options = options_with()) {
  return ServerContext::create(std::move(options)).value();
}

inline CipherList ciphers(std::string_view text, Version version = Version::kTls12) {
  return parse_ciphers(text, version).list;
}

}  // namespace twostep::tls::fixture
