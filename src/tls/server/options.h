#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "base/host_map.h"
#include "crypto/aead.h"
#include "tls/policy/key_exchange.h"
#include "tls/policy/leaning_rule.h"
#include "tls/policy/policy.h"
#include "tls/policy/selection.h"
#include "tls/record/options.h"

namespace twostep::tls {

class CertificateStore;
class Credential;
class EchKeys;
class TicketKeys;

struct HostPolicy {
  std::vector<std::string> names;  // Host names or "*.name". Each appears in one entry only.
  Policy policy;                   // Complete: it inherits nothing from here on.
};

/// Begins to look for the certificate that answers a TLS-ALPN-01 challenge (RFC 8737) for a server name, and
/// calls `wake`, on another thread, once the result is ready. That is null if there is none. If too many are
/// waiting, the future is not valid.
using FindValidation = std::function<std::future<std::shared_ptr<const Credential>>(
    const std::string& name, const std::function<void()>& wake)>;

/// The application protocols on offer, best first; with none, the extension is ignored. A client that
/// offers none is served, and one that offers only others is refused (RFC 7301 §3.2).
struct Alpn {
  std::vector<std::string> protocols;  // Of 1 to 255 bytes each.
  FindValidation find_validation;      // If it is set, "acme-tls/1" is on offer too.

  /// For `mode: http`.
  static Alpn http() { return {.protocols = {"h2", "http/1.1", "http/1.0"}}; }

  /// For QUIC.
  static const Alpn& http3() {
    static const Alpn kAlpn{.protocols = {"h3"}};
    return kAlpn;
  }
};

/// What one listener's `tls` section says, with its files loaded.
struct ServerOptions {
  /// The positions in `hosts`, by name.
  HostMap<size_t> host_entries() const;

  /// What a hello for that entry of `hosts`, or for none, meets, but for its ruling, the keys and the
  /// protocols.
  Terms terms_for(std::optional<size_t> host_entry) const;

  std::shared_ptr<CertificateStore> certificates;
  std::shared_ptr<TicketKeys> ticket_keys;  // Null turns resumption off.
  std::shared_ptr<EchKeys> ech_keys;        // Null turns Encrypted Client Hello off.
  Policy policy;                            // For every name that `hosts` leaves out.
  std::vector<HostPolicy> hosts;
  std::vector<LeaningRule> leanings;
  std::vector<KeyExchange> key_exchanges = default_key_exchanges();
  Alpn alpn;
  RecordOptions records;
  bool has_aes_instructions = crypto::has_aes_instructions();
};

}  // namespace twostep::tls
