#pragma once

#include <memory>
#include <set>
#include <vector>

#include "acme/keeping/agent.h"
#include "base/background.h"
#include "metrics/registry.h"
#include "net/loop.h"
#include "net/timer.h"
#include "runtime/snapshot.h"
#include "tls/cert/credential.h"

namespace twostep::tls {
class CertificateDirectory;
}  // namespace twostep::tls

namespace twostep::server {

class Stapler;

/// Keeps certificates current without a signal: takes up renewed files, ticket secrets and ECH keys, fetches
/// OCSP staples, and runs the ACME agent. It lives on the control loop, and reads files on a thread of its
/// own.
class CertificateUpkeep {
 public:
  explicit CertificateUpkeep(net::Loop& loop);
  ~CertificateUpkeep();

  /// Looks after `snapshot` from now on. Call it before the workers get the configuration, so that staples
  /// carry over a reload without a gap.
  void adopt(const runtime::Snapshot& snapshot);

  /// For a process that closes its listeners, and so could answer no challenge.
  void stop_ordering() { acme_.adopt({}); }

  /// Adds expiry dates, staple ages and the state of orders to a scrape.
  void report(metrics::Registry& scrape) const;

 private:
  using DirectoryPtr = std::shared_ptr<tls::CertificateDirectory>;

  void on_tick();
  void track_staples();
  void drop_unused_directories();

  std::vector<std::shared_ptr<tls::CertificateStore>> stores_;
  tls::CredentialSet configured_;       // Those of `stores_`, as the stapler last heard.
  std::set<DirectoryPtr> directories_;  // Those of `stores_`, which may share one.
  // No longer configured. Whoever drops one joins its threads and frees its cache, which no loop may do.
  std::vector<DirectoryPtr> retired_directories_;
  std::vector<std::shared_ptr<tls::TicketKeys>> ticket_keys_;
  std::vector<std::shared_ptr<tls::EchKeys>> ech_keys_;
  std::vector<std::shared_ptr<tls::ClientTrust>> client_trusts_;
  std::vector<std::shared_ptr<const tls::ClientContext>> clients_;
  std::vector<std::shared_ptr<acme::Inventory>> inventories_;
  acme::Agent acme_;
  std::unique_ptr<Stapler> stapler_;
  net::Timer tick_;
  Background disk_;
};

}  // namespace twostep::server
