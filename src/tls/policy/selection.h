#pragma once

#include <optional>

#include "tls/cert/store.h"
#include "tls/policy/choice.h"
#include "tls/policy/client_hello.h"
#include "tls/server/failure.h"
#include "tls/server/options.h"

namespace twostep::tls {

/// What the server can do for one client.
struct ServerTraits {
  bool has_aes_instructions = true;
  // The TLS 1.2 exchanges for which it has a certificate and a group that suit the client.
  bool ecdhe_ecdsa = true;
  bool ecdhe_rsa = true;
  bool static_rsa = true;
};

/// The selection rule: the first group with a usable suite wins, and the client's leaning decides inside
/// it. Pure: the same inputs always give the same choice, so sessions resume.
Choice choose_suite(const CipherList& list, Version version, CodeList offered, ServerTraits server);

struct Selection {
  Choice choice;
  CredentialPtr credential;
  std::optional<Failure> refusal;  // Set when there is no suite.
};

/// Chooses the suite and the certificate together, from the first tier that the client can use.
Selection choose_suite_and_certificate(const ClientHello& hello, Version version, const Policy& policy,
                                       const Candidates& candidates, const ServerOptions& server);

}  // namespace twostep::tls
