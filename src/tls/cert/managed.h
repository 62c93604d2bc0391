#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "tls/cert/lookup.h"

namespace twostep::tls {

class CertificateDirectory;

/// Certificates that twostep gets for itself: for the names that are listed, and for others on demand.
/// Thread-safe.
class ManagedCertificates {
 public:
  virtual ~ManagedCertificates() = default;

  /// As `CertificateDirectory::find`, for a canonical `host`, which is empty without SNI.
  virtual Lookup find(std::string_view host, WallTime now, const std::function<void()>& wake) = 0;

  /// Those of the listed names that have one, and that of the first name or null.
  virtual std::vector<CredentialPtr> listed() const = 0;
  virtual CredentialPtr first_listed() const = 0;

  /// Where those on demand are; null if there are none.
  virtual std::shared_ptr<CertificateDirectory> directory() const = 0;
};

}  // namespace twostep::tls
