#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "tls/cert/credential.h"

namespace twostep::tls {

class CertificateDirectory;
class ManagedCertificates;

/// Credentials that suit a name equally well, with RSA last. Never empty.
using Tier = std::vector<CredentialPtr>;

/// Tiers, best first: valid and exact, valid and wildcard, then the same for expired ones. Choose the
/// certificate and the suite together from the first tier that the client can use. When no name matches,
/// they hold the first configured certificate and its twins; with none configured, nothing.
using Candidates = std::vector<Tier>;

/// The certificates of one `tls` section. Listeners with the same ones share a store. Thread-safe.
class CertificateStore {
 public:
  /// The last two may be null. A valid certificate from a file wins over a managed one.
  explicit CertificateStore(std::vector<CredentialPtr> credentials,
                            std::shared_ptr<CertificateDirectory> directory = nullptr,
                            std::shared_ptr<ManagedCertificates> managed = nullptr);
  ~CertificateStore();

  /// The candidates for the canonical `host`, which is empty without SNI. Never touches the disk: if a
  /// certificate must be read or ordered first, the result is absent and `wake` is called once, on another
  /// thread, when it is worth asking again.
  std::optional<Candidates> find(std::string_view host, WallTime now, const std::function<void()>& wake);

  /// The configured credentials as last renewed, in order, and then those of the managed names that are
  /// listed.
  std::vector<CredentialPtr> configured() const;

  /// Takes up configured files that have changed, once they load; until then the old credential serves.
  /// Blocks, and is called by one thread at a time.
  void refresh(WallTime now);

  /// Where its other credentials are. Other stores may share them.
  std::vector<std::shared_ptr<CertificateDirectory>> directories() const;

 private:
  struct Index;

  std::shared_ptr<const Index> index() const;

  mutable std::mutex mutex_;
  std::shared_ptr<const Index> index_;
  std::vector<std::string> complaints_;  // Per credential, the last reason that it did not renew.
  std::shared_ptr<CertificateDirectory> directory_;
  std::shared_ptr<ManagedCertificates> managed_;
};

}  // namespace twostep::tls
