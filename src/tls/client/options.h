#pragma once

#include <memory>
#include <string>

namespace twostep::tls {

class CaBundle;
class Credential;

struct ClientOptions {
  /// Who may sign the server's certificate; null means the system's roots.
  std::shared_ptr<const CaBundle> ca;
  /// The name or IP address to send and verify; empty means the server's host as configured.
  std::string server_name;
  bool verify = true;
  /// The client certificate to begin with, if there is one.
  std::shared_ptr<const Credential> credential;
  /// The one protocol to offer, such as "h2" or "http/1.1"; empty offers none.
  std::string alpn;
  /// The TLS 1.2 suites to offer, in BoringSSL's syntax; empty means those with forward secrecy.
  std::string ciphers;

  /// Compares the authorities and the certificate by their contents.
  bool operator==(const ClientOptions& other) const;
};

}  // namespace twostep::tls
